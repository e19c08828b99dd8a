"""A program behind the line protocol that knows nothing of lowsnr. Its argument names a way to behave."""

import json
import os
import signal
import subprocess
import sys
import time

MODE = sys.argv[1]


def send(**reply):
    print(json.dumps(reply), flush=True)


def tilt(request):
    """Exact, under a normal prior."""
    variances = [1 / (d + request["prior"][0]["sd"] ** -2) for d in request["d"]]
    return [[theta * v for theta, v in zip(request["theta"], variances, strict=True)], variances]


def misbehave(request):
    number, (means, variances) = request["id"], tilt(request)
    match MODE:
        case "noisy":
            print('warming up\n{"id": 0, "result": "not yours"}\n{"progress": 1}\n[1] 5', flush=True)
            sys.stdout.buffer.write(b"\xff\xfe\x1b[31m" + b"x" * 3_000_000 + b"\n50%...")
            print("e" * 200_000, file=sys.stderr)
        case "r-scalars":
            return {"id": [number], "result": {"mean": means[0], "variance": variances[0]}}
        case "NaN" | "NA" | "Inf" | "many":
            return {"result": [[MODE, *means[1:]], variances]}
        case "null":
            return {"result": [[None, *means[1:]], variances]}
        case "short":
            return {"result": [[*means, 0], [*variances, 0]]}
        case "error" | "declined":
            return {MODE: ["not today"]}
        case "broken-json":
            print(f'{{"id": {number}, "result": [[1, 2', flush=True)
        case "exit":
            sys.exit("out of memory")
        case "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        case "flood" | "flood-one-line":
            while True:
                os.write(1, b"spam " * 10_000 + b"\n" * (MODE == "flood"))
        case "hang":
            sleeper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
            with open("pids", "a") as pids:
                print(os.getpid(), sleeper.pid, file=pids)
            time.sleep(300)
    return {"result": [means, variances]}


for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "hello":
        send(id=request["id"], result={"name": sys.argv[-1], "methods": "tilt", "priors": "normal", "tolerance": {}})
        if MODE == "deaf":
            time.sleep(300)
    else:
        send(**{"id": request["id"]} | misbehave(request))
