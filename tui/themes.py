"""The app's colours."""

from textual.theme import Theme

DARK = Theme(
    name="loopscan-dark",
    primary="#6cb6ff",
    accent="#c9a2ff",
    warning="#f0b849",
    error="#ff5c5c",
    success="#5fd3a0",
    foreground="#dde3ec",
    background="#10141c",
    surface="#161c27",
    panel="#222b3a",
    variables={"border-blurred": "#3a4558"},
)
LIGHT = Theme(
    name="loopscan-light",
    primary="#1a6fd1",
    accent="#8347d9",
    warning="#c47b00",
    error="#e0242f",
    success="#14915c",
    foreground="#1c2330",
    background="#fbfbfd",
    surface="#f1f3f7",
    panel="#e1e6ee",
    dark=False,
    variables={"border-blurred": "#b4bdcc"},
)
# Under NO_COLOR, this theme leaves the terminal's own colours alone; any other is drawn in greys.
COLOURLESS = "ansi-dark"
