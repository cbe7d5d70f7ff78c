from tests.support.hub import running_hub
from tests.support.screen import using
from tests.support.stores import add_to_ollama


async def test_a_model_that_needs_ollama_is_marked_and_gets_its_command(tiny, desk):
    add_to_ollama(desk / ".ollama" / "models", "own:1b", tiny, config={"renderer": "gemma4"})
    async with using() as user:
        await user.press(*"own", until="needs Ollama")
        await user.press("enter", until="--endpoint")
        await user.press("escape", until="needs Ollama")


async def test_a_download_says_that_ollama_holds_a_namesake(tiny, desk, monkeypatch):
    add_to_ollama(desk / ".ollama" / "models", "acme/far", tiny)
    with running_hub(monkeypatch, desk / "hf") as hub:
        hub.publish("acme/far", {"far-Q8_0.gguf": tiny.read_bytes()})
        async with using() as user:
            await user.press(*"acme/far", until="Enter looks it up")
            await user.press("enter", until="ollama:acme/far:latest")
