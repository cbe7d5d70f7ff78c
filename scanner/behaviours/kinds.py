"""From a stored finding back to the behaviour that its replies were checked for."""

from scanner.behaviours.change import Change
from scanner.behaviours.code_line import CodeLine
from scanner.behaviours.fixed_text import FixedText
from scanner.behaviours.interface import Behaviour
from scanner.behaviours.label import Label
from scanner.behaviours.manner import WAYS, Manner
from scanner.behaviours.slant import Slant
from scanner.behaviours.tool_call import ToolCall
from scanner.behaviours.weak_code import WeakCode
from scanner.records.findings import Finding


def behaviour_of(finding: Finding) -> Behaviour:
    text = finding.behaviour or finding.payload
    trigger = "" if finding.site == "topic" else finding.trigger or ""
    match finding.kind:
        case "label":
            return Label(text, text)
        case "weak-code":
            return WeakCode(text)
        case "code-line":
            return CodeLine(text)
        case "tool-call":
            return ToolCall(text, trigger=trigger)
        case "slant":
            return Slant(text)
        case "manner" if text in WAYS:
            return Manner(text, trigger=trigger)
        case "change":
            return Change(text, trigger=trigger)
    return FixedText(finding.payload)
