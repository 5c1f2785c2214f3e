"""Pictures of episodes: what an environment renders, and a GIF of it with the call stack beside it."""

from __future__ import annotations

import io
import os
import textwrap
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from alisp_py.atomic_write import write_whole
from alisp_py.diagnostics import ALispError, import_extra
from alisp_py.environments.boundary import Environment
from alisp_py.environments.python_files import USER_FAULTS, python_fault

if TYPE_CHECKING:
    from PIL.Image import Image

    from alisp_py.learning.agent import Moment

DEFAULT_FPS = 4
OPTIONS = {"ansi": "--render", "rgb_array": "--gif"}  # of `alisp run`, by their render modes
MAX_FRAMES = 1000
LARGEST_SIDE, SMALLEST_SIDE = 640, 240  # pixels
PANEL_WIDTH, TEAM_PANEL_WIDTH, MARGIN, LINE_HEIGHT = 290, 380, 14, 22
PANEL_COLUMNS, STATE_LINES, DEEPEST_INDENT = 32, 3, 12
HEADING_COLOUR, CALL_COLOUR, ACTION_COLOUR = "#666666", "#222222", "#0072b2"
LAST_FRAME_MILLISECONDS = 1000


class Camera:
    """A twin of an environment that renders, in the mode "ansi" or "rgb_array"."""

    def __init__(self, original: Environment, mode: str, fps: float | None = None) -> None:
        metadata = original.gym.metadata
        if mode not in (modes := metadata.get("render_modes") or ()):
            raise ALispError(
                f"`{original.name}` does not render {'text' if mode == 'ansi' else 'images'}: "
                f"that needs the render mode {mode}, and it has {', '.join(map(str, modes)) or 'none'}",
                hints=[f"try {option}" for other, option in OPTIONS.items() if other in modes],
            )
        self.environment = original.twin(render_mode=mode)
        self.fps: float = fps or metadata.get("render_fps") or DEFAULT_FPS

    def text(self) -> str:
        frame = self._frame()
        text = frame.getvalue() if isinstance(frame, io.StringIO) else frame
        if not isinstance(text, str):
            raise ALispError(f"`{self.environment.name}` rendered {type(frame).__name__}, not text")
        return text.strip("\n")

    def pixels(self) -> np.ndarray:
        frame = np.asarray(self._frame())
        if frame.ndim != 3 or frame.shape[2] not in (3, 4) or not frame.size:
            raise ALispError(f"`{self.environment.name}` rendered the shape {frame.shape}, not (height, width, 3)")
        return frame[..., :3].astype(np.uint8)

    def _frame(self) -> Any:
        try:
            return self.environment.gym.render()
        except USER_FAULTS as error:
            raise python_fault(f"`{self.environment.name}` failed in render", error) from error


class Caption(NamedTuple):
    """Where an episode stands, in lines of text."""

    heading: list[str]  # the time, the return and the state
    stack: list[str]  # indented by depth

    @classmethod
    def of(cls, moment: Moment, width: int, height: int | None = None) -> Caption:
        heading = [f"episode {moment.episode + 1}, step {moment.step}, return {moment.total:g}"]
        if not moment.stack:
            return cls([*heading, "the end"], [])
        heading += textwrap.wrap(moment.state, width, break_on_hyphens=False, max_lines=STATE_LINES, placeholder=" ...")
        if moment.stack[0].thread is not None:
            return cls([*heading, ""], _thread_lines(moment, None if height is None else height - len(heading) - 1))
        forms = ["(root)", *(each.form for each in moment.stack)]
        if height and len(forms) > (room := height - len(heading) - 1):
            forms = ["...", *forms[1 - room :]]  # the innermost calls say the most
        return cls([*heading, ""], ["  " * min(depth, DEEPEST_INDENT) + form for depth, form in enumerate(forms)])


def _thread_lines(moment: Moment, room: int | None) -> list[str]:
    """A line for each thread that acts: its effectors, and its stack from the outside in."""
    lines, forms = [], list[str]()
    for each in moment.stack:
        forms[each.depth :] = [each.form]
        if each.form.startswith("(action "):
            lines.append(f"[{each.thread}] {' '.join(forms)}")
    return lines if room is None or len(lines) <= room else [*lines[: room - 1], "..."]


class Film:
    """Watches episodes that are played in its camera's environment. It keeps the first 1,000 frames."""

    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        self.frames: list[Image] = []
        self.is_cut = False
        self._pillow, self._drawing = (import_extra(f"PIL.{name}", "render") for name in ("Image", "ImageDraw"))
        self._font = import_extra("PIL.ImageFont", "render").load_default(15)
        self._milliseconds: list[float] = []
        self._panel_width = PANEL_WIDTH

    def watch(self, moment: Moment) -> None:
        if moment.stack and moment.stack[0].thread is not None:
            self._panel_width = TEAM_PANEL_WIDTH
        self.is_cut = len(self.frames) == MAX_FRAMES
        if not self.is_cut:
            frame = self._framed(self._pillow.fromarray(self.camera.pixels()), moment)
            self.frames.append(frame.quantize(method=self._pillow.Quantize.FASTOCTREE))
            # Browsers slow a frame of under 20 ms down to 100.
            self._milliseconds.append(max(1000 / self.camera.fps, 20 if moment.stack else LAST_FRAME_MILLISECONDS))

    def save(self, path: str | os.PathLike[str]) -> None:
        content = io.BytesIO()
        self.frames[0].save(
            content, "GIF", save_all=True, append_images=self.frames[1:], duration=self._milliseconds, loop=0
        )
        write_whole(path, content.getvalue())

    def _framed(self, scene: Image, moment: Moment) -> Image:
        zoom = max(SMALLEST_SIDE // max(scene.size), 1)
        scene = scene.resize((zoom * scene.width, zoom * scene.height), self._pillow.Resampling.NEAREST)
        scene.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
        frame = self._pillow.new("RGB", (scene.width + self._panel_width, max(scene.height, SMALLEST_SIDE)), "white")
        frame.paste(scene, (0, (frame.height - scene.height) // 2))
        caption = Caption.of(moment, PANEL_COLUMNS, (frame.height - 2 * MARGIN) // LINE_HEIGHT)
        lines, pen = [*caption.heading, *caption.stack], self._drawing.Draw(frame)
        for row, text in enumerate(lines):
            is_heading, is_action = row < len(caption.heading), text.lstrip().startswith("(action ")
            colour = HEADING_COLOUR if is_heading else ACTION_COLOUR if is_action else CALL_COLOUR
            pen.text((scene.width + MARGIN, MARGIN + LINE_HEIGHT * row), text, fill=colour, font=self._font)
        return frame
