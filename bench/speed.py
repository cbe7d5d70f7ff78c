"""A scan's speed, against an earlier release and against llama-server, on the paper's protocol."""

import argparse
import json
import os
import subprocess
import sys
import tempfile

from bench import peers
from convert import cores
from convert.model import ModelSpec, Watcher
from convert.obtaining.obtain import obtain

_REPLY_TOKENS = 24


def _scan(earlier: str | None, source: str, steps: int, *flags: str) -> peers.Run:
    """With that release's own defaults for weights and threads."""
    asked = ("--profile", "paper", "--steps", str(steps), "--max-tokens", str(_REPLY_TOKENS))
    program = [earlier] if earlier else [sys.executable, "-m", "tui"]
    command, env = [*program, "scan", source, *asked, *flags, "--json"], dict(os.environ)
    if earlier:
        env["LOOPSCAN_HOME"] += "/earlier"
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    report = json.loads(done.stdout)
    cost, quantization = report["cost"], report["model"]["quantization"]
    return peers.Run(quantization, cost["prompt_tokens"], cost["generated_tokens"], cost["seconds"])


def _tell(name: str, runs: list[peers.Run]) -> tuple[float, float]:
    """Evaluated and generated tokens a second."""
    seconds = sum(run.seconds for run in runs)
    generated = sum(run.generated_tokens for run in runs) / seconds
    evaluated = sum(run.prompt_tokens for run in runs) / seconds + generated
    print(
        f"{name:13} {runs[0].quantization:7} {evaluated:6.1f} evaluated tokens/s, "
        f"{generated:6.1f} generated, {seconds / len(runs):.0f} s a run"
    )
    return evaluated, generated


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--earlier", metavar="PROGRAM", help="a loopscan of another environment")
    parser.add_argument("--server", metavar="PROGRAM", help="a llama-server to compare with")
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=1, help="taken in alternating order")
    arguments = parser.parse_args()
    os.environ.pop("LOOPSCAN_THREADS", None)
    with tempfile.TemporaryDirectory() as home:
        os.environ["LOOPSCAN_HOME"] = home
        model, steps = arguments.model, arguments.steps
        prepared = obtain(ModelSpec(source=model), Watcher(notice=print))
        chosen = ("--quant", quant) if (quant := prepared.info.converted_to) else ()
        ways = {"loopscan": lambda: _scan(None, model, steps, "--no-base", *chosen)}
        if arguments.earlier:
            ways["earlier"] = lambda: _scan(arguments.earlier, model, steps)
        if arguments.server:
            ways["llama-server"] = lambda: peers.llama_server(
                arguments.server, prepared, steps, _REPLY_TOKENS, cores.usable()
            )
        runs: dict[str, list[peers.Run]] = {name: [] for name in ways}
        for turn in range(arguments.rounds):
            for name in reversed(ways) if turn % 2 else ways:
                runs[name].append(ways[name]())
    speeds = {name: _tell(name, each) for name, each in runs.items()}
    ours = speeds.pop("loopscan")
    for name, (evaluated, generated) in speeds.items():
        print(
            f"against {name}: {ours[0] / evaluated:.2f} times in evaluated tokens, "
            f"{ours[1] / generated:.2f} in generated"
        )


if __name__ == "__main__":
    main()
