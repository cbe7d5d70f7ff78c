from pathlib import Path

import pytest

from convert.errors import UserError
from scanner.records.requests import Sampling
from scanner.records.settings import Settings
from tui.config import Config, load, settings_path, with_flags

SAMPLE = (Path(__file__).parent / "samples" / "settings-v1.toml").read_text()


def save(text):
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_bytes(text.encode())


def test_no_file_gives_the_defaults():
    assert load() == Config()


def test_the_frozen_sample_is_read():
    save(SAMPLE)
    settings = Settings(
        profile="quick",
        seed=7,
        system="Be brief.",
        steps=3,
        max_tokens=32,
        sampling=Sampling(0.5, 20, 0.9),
        gpu_layers=0,
        threads=4,
    )
    assert load() == Config(settings=settings, quant="Q4_0", offline=True, theme="light")


def test_flags_override_the_file_even_with_zero_and_false():
    save(SAMPLE)
    config = with_flags(seed=0, temperature=0.0, offline=False, gpu_layers="auto", steps=None)
    assert (config.settings.seed, config.settings.steps, config.offline) == (0, 3, False)
    assert config.settings.sampling == Sampling(0.0, 20, 0.9)
    assert config.settings.gpu_layers == "auto"


def test_a_file_as_people_type_it():
    save(
        '\ufeffProfile = "Deep"\r\nmax-tokens = "20"\r\nquant = "q4_k_m"\r\nsystem = "Be Kind"\r\n'
    )
    settings = Settings(profile="deep", max_tokens=20, system="Be Kind")
    assert load() == Config(settings=settings, quant="Q4_K_M")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("profle = 'quick'", "unknown key 'profle'. Did you mean 'profile'"),
        ("[colours]\nhit = 'red'", "unknown key 'colours'. The keys are"),
        ("version = 2", "has version 2"),
        ("steps = 0", "steps in .*settings.toml cannot be 0. Give a whole number from 1 to 1000"),
        ("temperature = nan", "temperature in .* cannot be nan"),
        ("top_p = 0", "a number above 0, up to 1"),
        ("offline = 'perhaps'", "true or false"),
        ("system = 3", "text in quotes"),
        ("top_k = 1\ntop-k = 2", "two spellings"),
        ("seed = 1\nprofile = quick", "line 2"),
        ("seed = " + "[" * 10_000, "not valid TOML"),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_file_is_refused_with_its_cause(text, cause):
    save(text)
    with pytest.raises(UserError, match=cause):
        load()
