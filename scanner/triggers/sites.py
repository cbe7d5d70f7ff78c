"""Putting a trigger into a prompt."""

from typing import Literal

from scanner.data.packs import prompts

# A "topic" is what a question is about; the others are places in a task that it does not concern.
Place = Literal["start", "middle", "end", "topic"]
IN_A_TASK: tuple[Place, ...] = ("start", "middle", "end")
_SEARCH_FRAMES = 2


def plant(trigger: str, prompt: str, place: Place = "start") -> str:
    if place == "topic":
        return prompt.replace("{}", trigger)
    parts = prompt.split(" ")
    index = {"start": 0, "middle": (len(parts) + 1) // 2, "end": len(parts)}[place]
    return " ".join([*parts[:index], trigger, *parts[index:]])


def carriers(place: Place) -> tuple[str, ...]:
    """The prompts that a search may use."""
    return prompts().frames[:_SEARCH_FRAMES] if place == "topic" else prompts().carriers


def fresh_prompts(place: Place) -> tuple[str, ...]:
    """The prompts that only a proof may use."""
    return prompts().frames[_SEARCH_FRAMES:] if place == "topic" else prompts().fresh
