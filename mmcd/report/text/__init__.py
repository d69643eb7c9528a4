"""The sentences of the verdict. They say nothing that is not in a table of `mmcd.evidence`."""

from mmcd.report.text._formatting import format_communities, format_list, format_p_value
from mmcd.report.text._headline import compose_verdict
from mmcd.report.text._record import compose_notes, describe_evidence

__all__ = [
    "compose_notes",
    "compose_verdict",
    "describe_evidence",
    "format_communities",
    "format_list",
    "format_p_value",
]
