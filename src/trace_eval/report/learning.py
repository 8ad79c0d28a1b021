"""Says what `runs.p_failed` was learned from, and how well it ranks."""

from collections.abc import Mapping
from typing import Any

from trace_eval.report import figures as f
from trace_eval.report.document import Block, Paragraph


def learning_blocks(figures: Mapping[str, Any] | None) -> list[Block]:
    if not figures:
        return []
    sources = " and ".join(f.counted(figures[f"{noun}s"], noun) for noun in ("label", "review") if figures[f"{noun}s"])
    quality = f"AUROC {figures['auroc']:.2f} on unseen tasks, against {figures['risk_auroc']:.2f} for risk"
    if figures["used"]:
        return [Paragraph(f"Runs are ranked by p_failed, learned from {sources}: {quality}.")]
    return [Paragraph(f"p_failed is not used. Learned from {sources}, it ranks too poorly: {quality}.", "quiet")]
