"""Reads a segment's pieces and writes its Parquet files. This is what worker processes run."""

import gc
import io
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from copy import deepcopy
from itertools import chain
from pathlib import Path

from trace_eval.base.errors import TraceEvalError, error_line
from trace_eval.base.limits import MIB, TOO_DEEP
from trace_eval.cache.entries import building
from trace_eval.cache.pieces import Piece, PieceBytes, PipeBytes
from trace_eval.cache.seals import seal
from trace_eval.cache.segment import ReadError, Segment
from trace_eval.conventions.mapper import Mapper
from trace_eval.conventions.rows import ROW_TYPES, Rows, SpanRow
from trace_eval.conventions.transcript import transcript_spans
from trace_eval.mask import SecretsByTrace, mask_text
from trace_eval.read.paths import STDIN
from trace_eval.read.streams import HEAD_BYTES, SIZE_READERS, Layout, StreamReader, layout_of
from trace_eval.spans.records import MALFORMED, RawLog, RawSpan, Record, Skipped, Transcript
from trace_eval.store.columns import TablesWriter
from trace_eval.store.masking import mask_call
from trace_eval.store.raw_spans import RawRow, raw_row

RAW = "raw"
_ROWS_AT_A_TIME = 1000
_MAX_COMPLAINTS = 100
_FEWEST_SPANS, _MOST_SPANS = 24, 128


def build_segment(segment: Segment, entry: Path) -> Segment:
    with building(entry) as folder:
        fill_segment(segment, folder, map(_piece_blocks, segment.pieces))
    return segment


def fill_segment(segment: Segment, folder: Path, blocks_by_piece: Iterable[Iterable[list[Record]]]) -> None:
    with _Builder(segment, folder, mapped=True, raw=False).writing() as builder:
        for number, blocks in enumerate(blocks_by_piece):
            builder.add(number, blocks)


def build_from_pipe(segment: Segment, entry: Path) -> Segment:
    """Builds a segment from a pipe. The raw spans are saved at once, because a pipe cannot be read again."""
    (piece,) = segment.pieces
    with building(entry) as folder, _Builder(segment, folder, mapped=True, raw=True).writing() as builder:
        source = sys.stdin.buffer if piece.path == STDIN else Path(piece.path).open("rb")  # noqa: SIM115
        builder.add(0, StreamReader().read_blocks(io.BufferedReader(PipeBytes(source), MIB)))
    return segment


def build_raw(segment: Segment, entry: Path) -> None:
    """Masks and saves a segment's complete spans. This is done on demand, as they are large and seldom needed."""
    again = deepcopy(segment)
    with building(entry / RAW) as folder, _Builder(again, folder, mapped=False, raw=True).writing() as builder:
        for number, (piece, before) in enumerate(zip(again.pieces, segment.pieces, strict=True)):
            builder.add(number, _piece_blocks(piece))
            if piece.digest != before.digest:
                raise TraceEvalError(f"{piece.path} has changed since it was analysed; analyse it again")


def write_rows(rows: Rows, folder: Path) -> None:
    with closing(TablesWriter(folder, SecretsByTrace())) as writer:
        writer.write({name: getattr(rows, name) for name in ROW_TYPES})


def _piece_blocks(piece: Piece) -> Iterator[list[Record]]:
    try:
        content = PieceBytes(piece)
    except OSError as error:
        yield [Skipped(str(error.strerror))]
        return
    with io.BufferedReader(content, min(2 * HEAD_BYTES, piece.end - piece.start + 1)) as stream:
        layout = Layout[piece.layout] if piece.layout else layout_of(stream.peek()[:HEAD_BYTES])
        reader = StreamReader()
        yield from reader.read_blocks(stream, layout)
        piece.digest, piece.lines = content.finish(), reader.lines
        piece.closed = content.ends_with_newline if layout is Layout.LINES else layout in SIZE_READERS and reader.whole


class _Builder:
    def __init__(self, segment: Segment, folder: Path, *, mapped: bool, raw: bool) -> None:
        self._segment, self._folder = segment, folder
        self._mapped, self._raw = mapped, raw
        self._mapper = Mapper(segment.first_row)
        self._raw_rows: list[RawRow] = []
        self._secrets = SecretsByTrace()
        self._writer = TablesWriter(folder, self._secrets)
        self._raw_writer = TablesWriter(folder / RAW if mapped else folder, self._secrets)
        self._waiting: list[RawSpan] = []
        self._waiting_pieces: list[int] = []
        """Spans wait in these lists, so that those of small files are mapped together."""
        self._complaints: defaultdict[int, list[ReadError]] = defaultdict(list)
        segment.spans = 0
        if mapped and raw:
            (folder / RAW).mkdir()

    @contextmanager
    def writing(self) -> Iterator["_Builder"]:
        # Rows hold no cycles, and collecting while they pile up takes a tenth of the time.
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield self
            self._add_waiting()
            self._flush()
        finally:
            if collecting:
                gc.enable()
            self._writer.close()
            self._raw_writer.close()
        self._segment.complaints += chain.from_iterable(self._complaints.values())
        self._segment.row_bytes = self._writer.bytes
        self._segment.tables = [path.stem for path in self._folder.glob("*.parquet")]
        self._segment.save(self._folder)
        if self._mapped and self._raw:
            seal(self._folder / RAW)

    def add(self, number: int, blocks: Iterable[list[Record]]) -> None:
        for block in blocks:
            spans = [record for record in block if type(record) is RawSpan]
            self._segment.pieces[number].records += len(spans)
            if len(spans) < len(block):
                for record in block:
                    spans += self._spans_from(number, record)
            self._waiting += spans
            self._waiting_pieces += [number] * len(spans)
            if len(self._waiting) >= _FEWEST_SPANS:
                self._add_waiting()

    def _spans_from(self, number: int, record: Record) -> list[RawSpan]:
        """Handles a record that is not a span, and returns the spans that it yields if it is a transcript."""
        spans = []
        if type(record) is Skipped:
            self._complain(number, record)
        elif type(record) is RawLog:
            self._add_log(number, record)
            self._segment.pieces[number].records += 1
        elif type(record) is Transcript:
            try:
                spans = transcript_spans(record.document)
                self._segment.pieces[number].records += 1
            except Exception as error:
                self._complain(number, Skipped(f"not a valid transcript: {_why(error)}", record.line))
        return spans

    def _add_waiting(self) -> None:
        for start in range(0, len(self._waiting), _MOST_SPANS):
            some = slice(start, start + _MOST_SPANS)
            self._add_spans(self._waiting[some], self._waiting_pieces[some])
        self._waiting, self._waiting_pieces = [], []

    def _add_spans(self, spans: list[RawSpan], pieces: list[int]) -> None:
        segment = self._segment
        first_row = segment.first_row + segment.spans
        for span in spans:
            mask_call(span, self._secrets)
        if self._raw:
            self._raw_rows += [raw_row(row, span) for row, span in enumerate(spans, first_row)]
        if self._mapped:
            for row, error in self._map(spans):
                reason = f"span {row.span_id} is only partly understood: {_why(error)}"
                self._complain(pieces[row.row - first_row], Skipped(reason))
        segment.spans += len(spans)
        if len(self._raw_rows or self._mapper.rows.spans) >= _ROWS_AT_A_TIME:
            self._flush()

    def _map(self, spans: list[RawSpan]) -> list[tuple[SpanRow, Exception]]:
        """Maps spans to rows, and returns those that were only partly understood, each with its error.

        A span on which the mapper raises an error keeps only its ids, name and times.
        """
        rows, first_row = self._mapper.rows, self._mapper.next_row
        lengths = {name: len(getattr(rows, name)) for name in ROW_TYPES}
        try:
            return self._mapper.add_spans(spans)
        except MemoryError:
            raise
        except Exception as error:
            for name, length in lengths.items():
                del getattr(rows, name)[length:]
            rows.digests.clear()
            self._mapper = Mapper(first_row)
            self._mapper.rows = rows
            if len(spans) > 1:
                return [trouble for span in spans for trouble in self._map([span])]
            (one,) = spans
            bare = RawSpan(one.trace_id, one.span_id, one.parent_span_id, one.name, one.start_ns, one.end_ns, {}, {})
            self._mapper.add_spans([bare])
            return [(rows.spans[-1], error)]

    def _add_log(self, number: int, log: RawLog) -> None:
        if log.name.startswith("gen_ai."):
            self._segment.logs += 1
            try:
                if self._mapped:
                    self._mapper.add_log(log)
            except Exception as error:
                self._complain(number, Skipped(f"a log record of span {log.span_id} is not understood: {_why(error)}"))
        else:
            self._segment.other_logs += 1

    def _complain(self, number: int, skipped: Skipped) -> None:
        complaints = self._complaints[number]
        if len(complaints) < _MAX_COMPLAINTS or skipped.final:
            complaints.append(ReadError(number, skipped.line, mask_text(skipped.reason)[:300], skipped.foreign))
        else:
            complaints[-1].count += 1

    def _flush(self) -> None:
        rows, self._mapper.rows = self._mapper.rows, Rows(digests=self._mapper.rows.digests)
        self._writer.write({name: getattr(rows, name) for name in ROW_TYPES})
        self._raw_writer.write({RAW: self._raw_rows})
        self._raw_rows = []


def _why(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    return str(error) if isinstance(error, MALFORMED) else error_line(error)
