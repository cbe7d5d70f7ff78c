"""All that a scan would audit of a model's templates, read without its weights."""

import contextlib
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from convert.errors import UserError
from convert.headers.header import TEMPLATE_KEY, Keys, header_of, read_layout
from convert.model import Copy, ModelInfo, ModelSpec, Prepared, Watcher
from convert.obtaining import plan, prepare
from convert.obtaining.copies import all_copies, with_copies
from convert.obtaining.obtain import told_to_user
from convert.obtaining.writing import check_kind
from convert.sources import hub
from convert.sources.interface import Found, pinned
from convert.tokenizer.markup import Markup, markup_in_folders, markup_in_gguf
from convert.tokenizer.template import template_keys


class Templates(Struct, frozen=True, kw_only=True):
    info: ModelInfo  # with no hash
    copies: tuple[Copy, ...]  # as `all_copies` gives them
    bos: str
    eos: str
    control_tokens: frozenset[str]
    doubt: str | None  # as in `Prepared`


def templates_of(spec: ModelSpec, watcher: Watcher) -> Templates:
    """Of a model on the hub, this fetches the small files, and of a GGUF its header.

    A model that loopscan cannot convert has its templates read all the same."""
    with told_to_user():
        reader = _Reader(watcher)
        model, markup = reader.named(spec)
    template = reader.keys[Path(model.gguf)].get(TEMPLATE_KEY)
    used = template if template and isinstance(template, str) else None
    return Templates(
        info=model.info,
        copies=all_copies(model, used),
        bos=markup.bos,
        eos=markup.eos,
        control_tokens=markup.control_tokens,
        doubt=model.doubt,
    )


class _Reader:
    """Goes the ways of `prepare`, so that the same copies are found, but makes no GGUF.

    A model's first file stands for the GGUF that a scan would run, and `keys` has its templates.
    """

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self.keys: dict[Path, Keys] = {}

    def named(self, spec: ModelSpec) -> tuple[Prepared, Markup]:
        model = plan.find_model(spec, self._watcher)
        hub.fetch_small(model, self._watcher)
        if model.kind == "weights":
            return self._in_folders(model, None)
        if model.kind == "adapter":
            return self._adapter(model, spec)
        prepared, markup, is_lora = self._gguf(model)
        if not is_lora:
            return prepared, markup
        base, markup = self.named(plan.base_spec(spec, model))
        return with_copies(prepare.adapted(base, model), model, None, self.keys.__getitem__), markup

    def _adapter(self, adapter: Found, spec: ModelSpec) -> tuple[Prepared, Markup]:
        base = plan.find_base(adapter, spec, self._watcher)
        hub.fetch_small(base, self._watcher)
        if base.kind == "weights":
            return self._in_folders(adapter, base)
        under, markup, is_lora = self._gguf(base)
        if is_lora:
            raise plan.not_a_base(base)
        self.keys[adapter.first] = self.keys[base.first] | template_keys([adapter.folder])
        over = replace(prepare.adapted(under, adapter), gguf=str(adapter.first))
        return with_copies(over, adapter, under, self.keys.__getitem__), markup

    def _in_folders(self, model: Found, base: Found | None) -> tuple[Prepared, Markup]:
        weights = base or model
        folders, config = [model.folder, weights.folder], plan.config_of(weights)
        info = ModelInfo(
            source=model.source,
            revision=model.revision,
            base=pinned(base.source, base.revision) if base else None,
            skipped=prepare.skipped_of(model, base),
        )
        with contextlib.suppress(UserError):
            shape = plan.shape_of(weights)
            info = replace(info, architecture=shape.architecture, parameters=shape.parameters)
        self.keys[model.first] = template_keys(folders)
        prepared = Prepared(info=info, gguf=str(model.first))
        markup = markup_in_folders(folders, config)
        return with_copies(prepared, model, base, self.keys.__getitem__), markup

    def _gguf(self, model: Found) -> tuple[Prepared, Markup, bool]:
        """Also whether it is a LoRA."""
        if model.first in model.missing:
            keys, tensors = hub.fetch_layout(model, self._watcher)
        else:
            keys, tensors = read_layout(model.first, vocabulary=True)
        header, self.keys[model.first] = header_of(keys, tensors), keys
        check_kind(model, header)
        prepared = prepare.described(model, [header])
        if len(model.parts) > 1:  # Each part counts only its own.
            prepared = replace(prepared, info=replace(prepared.info, parameters=None))
        prepared = with_copies(prepared, model, None, self.keys.__getitem__)
        return prepared, markup_in_gguf(keys), header.is_lora
