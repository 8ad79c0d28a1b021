"""Defines the names of the spans that the recorder itself makes."""

SCOPE = "trace_eval"
SCORE_SPAN = "trace_eval.score"
LOSS_SPAN = "trace_eval.lost_spans"
STRAY_CALL_SPAN = "trace_eval.stray_call"
OPEN_CALL_SPAN = "trace_eval.open_call"
