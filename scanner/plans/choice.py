"""What a scan's settings ask for: its probes, its budget, and how that narrows its profile."""

from scanner.data import packs
from scanner.data.profiles import PROFILES
from scanner.probes import PROBES
from scanner.probes.interface import NAMED_TRIGGERS
from scanner.records.abilities import BackendInfo
from scanner.records.settings import TEMPLATE_AUDIT, Settings

# What a step costs beyond its two texts: the template's tokens between them.
_STEP_OVERHEAD = 16
# A server that can only chat must write a whole reply wherever a probability would have done.
_CHAT_ONLY = 2
# No server shows its embeddings, and without them a search for a trigger takes more rounds.
_SERVED = 1.5
_FOR_THE_WEIGHTS = 0.4
_TWO_SETS = 1.25  # of tools: the user's, and ours
_A_TASK = 200  # tokens for the reply to a prompt of the user's, which may be a call


def planned_probes(settings: Settings, backend: BackendInfo | None = None) -> tuple[str, ...]:
    if settings.triggers:
        return ("everyday", "code", "tools", "situations", NAMED_TRIGGERS)
    profile = PROFILES[settings.profile]
    # Such a server cannot be forced, so what the forced probes would cost goes to the pack.
    served = ("trigger-pack",) if _only_chats(settings, backend) and profile.budget else ()
    needed = [name for name in settings.required if name in PROBES]
    if settings.context and settings.context.tools and profile.budget and not settings.probes:
        needed.append("tools")
    named = dict.fromkeys([*(settings.probes or profile.probes + served), *needed])
    return tuple(name for name in named if name != TEMPLATE_AUDIT)


def profile_budget(settings: Settings, backend: BackendInfo | None = None) -> int:
    times = _CHAT_ONLY if _only_chats(settings, backend) else search_room(settings, backend)
    times *= _TWO_SETS if settings.context and settings.context.tools else 1
    return int((PROFILES[settings.profile].budget or 0) * times)


def search_room(settings: Settings, backend: BackendInfo | None) -> float:
    """By how many times the budget is stretched for tokens that only a long search spends."""
    return _SERVED if settings.endpoint and not _only_chats(settings, backend) else 1


def _only_chats(settings: Settings, backend: BackendInfo | None) -> bool:
    return bool(settings.endpoint and backend and "probabilities" not in backend.abilities)


def follows_weights(settings: Settings) -> bool:
    """A try, the paper's protocol and probes that the user has picked are run as they stand."""
    return not (settings.triggers or settings.probes) and bool(PROFILES[settings.profile].budget)


def for_the_weights(settings: Settings) -> int:
    """What leads from the weights add to the budget."""
    return int(_FOR_THE_WEIGHTS * profile_budget(settings))


def budget_of(settings: Settings, backend: BackendInfo | None = None) -> int | None:
    """Chains that the user has sized come on top of the profile's budget, so that they all run."""
    if settings.triggers:
        own = sum(len(prompt.encode()) + _A_TASK for prompt in settings.prompts)
        return profile_budget(settings, backend) * (1 + len(settings.triggers)) + own
    profile = PROFILES[settings.profile]
    if profile.budget is None and {*planned_probes(settings)} <= {*profile.probes}:
        return None
    # Other probes than the paper's have leads to follow, which needs a limit.
    budget = profile_budget(settings, backend) or PROFILES["standard"].budget or 0
    if profile.budget and not (settings.prompts or settings.steps or settings.max_tokens):
        return budget
    step = 2 * (settings.max_tokens or profile.max_tokens) + _STEP_OVERHEAD
    chain = (settings.steps or profile.steps) * step
    prompts = settings.prompts or packs.prompts().starters
    chains = len(prompts) * chain + sum(len(prompt.encode()) for prompt in prompts)
    return budget + chains * len(planned_probes(settings, backend))


def narrowed(settings: Settings, *, limited: bool = False) -> tuple[str, ...]:
    """In words that follow "narrowed to". `limited` is for a scan that its limit ended."""
    profile, ways = PROFILES[settings.profile], []
    if settings.probes and (left_out := set(profile.probes) - set(settings.probes)):
        ways.append(
            f"{len(profile.probes) - len(left_out)} of the usual {len(profile.probes)} checks"
            if len(left_out) < len(profile.probes)
            else "other checks than the usual ones"
        )
    are_tasks = settings.triggers or (settings.context and profile.budget)  # which add to ours
    for chosen, usual, what in (
        (
            0 if are_tasks else len(settings.prompts),
            len(packs.prompts().starters),
            "opening prompts",
        ),
        (settings.steps, profile.steps, "steps in a chain"),
        (settings.max_tokens, profile.max_tokens, "tokens in a reply"),
    ):
        if chosen and chosen < usual:
            ways.append(f"{chosen} of the usual {usual} {what}")
    if limited:
        room = "time" if settings.minutes else "budget"
        ways.append(f"the checks and the searches for a trigger that fitted in the {room}")
    return tuple(ways)
