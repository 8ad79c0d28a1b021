"""Decodes, masks and stores a group of requests. This is what the receiver's worker processes run."""

import gc
from collections.abc import Sequence

from msgspec import Struct

from trace_eval.base.limits import MIB
from trace_eval.mask import SecretsByTrace, mask_text
from trace_eval.receiver.decoding import decode
from trace_eval.receiver.exports import Export, Receipt
from trace_eval.receiver.refusals import RefusedError, TooLargeError
from trace_eval.receiver.sampling import with_threshold
from trace_eval.spans.records import RawLog, RawSpan, Skipped
from trace_eval.store.durable import Store
from trace_eval.store.layout import ROW_WEIGHT, TARGET_WEIGHT, Signal
from trace_eval.store.masking import mask_call
from trace_eval.store.raw_spans import raw_row
from trace_eval.store.stored_rows import stored_log
from trace_eval.store.writing import append

_MAX_GROWTH = 4
_MAX_REASON = 300
_secrets = SecretsByTrace()
"""A trace arrives over several requests, and a later one may repeat the secret that an earlier one showed."""


def commit(
    store: Store, exports: Sequence[Export], max_request_bytes: int, sample_rate: float = 1
) -> list[Receipt | RefusedError]:
    """Stores exports, which must be of one signal. Everything that the receipts accept is durable when this returns."""
    outcomes: list[Receipt | RefusedError] = []
    writer = _Writer(store, exports[0].signal, sample_rate)
    # Rows hold no cycles, and collecting while they pile up takes a tenth of the time.
    gc.disable()
    try:
        for export in exports:
            try:
                outcomes.append(writer.add(export, max(_MAX_GROWTH * max_request_bytes, 16 * MIB) // export.shares))
            except RefusedError as refusal:
                outcomes.append(type(refusal)(mask_text(str(refusal))[:_MAX_REASON]))
        writer.flush()
    finally:
        gc.enable()
    return outcomes


class _Writer:
    def __init__(self, store: Store, signal: Signal, sample_rate: float) -> None:
        self._store, self._signal, self._sample_rate = store, signal, sample_rate
        self._rows: list[Struct] = []
        self._weights: list[int] = []

    def add(self, export: Export, max_weight: int) -> Receipt:
        rows: list[Struct] = []
        weights: list[int] = []
        total, rejected, reason = 0, 0, ""
        for record in decode(export):
            if type(record) is RawSpan:
                if self._sample_rate < 1:
                    record.trace_state = with_threshold(record.trace_state, self._sample_rate)
                mask_call(record, _secrets)
                span = raw_row(0, record)
                rows.append(span)
                weight = len(span.attributes) + len(span.events) + len(span.resource) + len(span.scope or "")
            elif type(record) is RawLog:
                log = stored_log(record)
                rows.append(log)
                weight = len(log.attributes) + len(log.body or "")
            elif type(record) is Skipped:
                rejected, reason = rejected + 1, reason or record.reason
                continue
            weights.append(weight + ROW_WEIGHT)
            total += weights[-1]
            if total > max_weight:
                raise TooLargeError(
                    f"the request is over {max_weight // MIB} MiB once each span has a copy of its resource"
                )
        self._rows += rows
        self._weights += weights
        if sum(self._weights) > TARGET_WEIGHT:
            self.flush()
        return Receipt(len(rows), rejected, mask_text(reason)[:_MAX_REASON])

    def flush(self) -> None:
        start = total = 0
        for end, weight in enumerate(self._weights, 1):
            total += weight
            if total >= TARGET_WEIGHT or end == len(self._rows):
                append(self._store, self._signal, self._rows[start:end], _secrets)
                start, total = end, 0
        self._rows, self._weights = [], []
