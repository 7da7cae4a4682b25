"""Runs each tool's own validator on the folder that is named. `make check-deploy` puts them on PATH."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import kubernetes_validate
import yaml

DEPLOY = Path(sys.argv[1]).resolve()
CHART = DEPLOY / "helm/runmesh"
SERVICES = ["api-gateway", "scheduler", "sandbox-broker", "model-gateway", "event-fanout"]
# Unless it is quoted, NATS reads this as a broken number.
PASSWORD = "12e4567890123456"

PLAIN = {
    "image": "runmesh:test",
    "insecure": True,
    "credentials": {"token": "t" * 16, "secret": "s" * 16, "natsPassword": PASSWORD},
}
SECURE = {"image": "runmesh:test", "credentials": {"existingSecret": "mine"}, "tls": {"secretName": "public"}}
PEERS = [{"namespaceSelector": {"matchLabels": {"team": "a"}}}]
SCRAPERS = [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}]
METRICS = {"metrics": {"enabled": True}, "networkPolicy": {"scrapers": SCRAPERS}}
SCRAPED = PLAIN | METRICS | {"credentials": PLAIN["credentials"] | {"metricsToken": "m" * 16}}
PLACED = {
    "podAnnotations": {"a": "b"},
    "nodeSelector": {"pool": "a"},
    "tolerations": [{"operator": "Exists"}],
    "affinity": {"nodeAffinity": {}},
    "priorityClassName": "high",
}
EXTRAS = {
    "env": [{"name": "A", "value": "b"}],
    "envFrom": [{"secretRef": {"name": "keys"}}],
    "volumes": [{"name": "more", "emptyDir": {}}],
    "volumeMounts": [{"name": "more", "mountPath": "/more"}],
}
# Each is a version of Kubernetes and values.
INSTALLS = {
    "plain": ("1.33", PLAIN),
    "plain metrics": ("1.33", SCRAPED),
    "everything": ("1.37", SECURE | METRICS | {
        "imagePullSecrets": [{"name": "pull"}],
        "config": {"events": {"max_count": 5000000}, "cluster": {"replicas": 5}, "telemetry": {"traces": {"sample": 0.5}}},
        "services": {name: PLACED | EXTRAS for name in SERVICES},
        "sandboxes": {"mode": "privileged", "storage": {"className": "fast"}},
        "service": {"type": "LoadBalancer", "annotations": {"a": "b"}},
        "antiAffinity": "required",
        "networkPolicy": {"clients": PEERS, "subscribers": PEERS, "scrapers": SCRAPERS},
        "nats": PLACED | {"replicas": 5, "tls": {"secretName": "nats"}, "subscribersSecret": "users"},
    }),
    "outside": ("1.29", SECURE | {
        "credentials": {"token": "t" * 16, "secret": "s" * 16, "natsURL": "tls://nats.example.com:4222"},
        "sandboxes": {"mode": "none"},
        "podDisruptionBudgets": False,
        "networkPolicy": {"enabled": False},
        "nats": {
            "enabled": False,
            "tls": {"secretName": "ca"},
            "monitor": "http://nats.example.com:8222",
            "clientCertSecret": "client",
            "credsSecret": "creds",
        },
    }),
}
# Each is keyed by what the refusal must say.
REFUSALS = {
    "set image": ("1.33", PLAIN | {"image": ""}),
    "set credentials.token": ("1.33", PLAIN | {"credentials": {}}),
    "set tls.secretName": ("1.33", PLAIN | {"insecure": False}),
    "set nats.tls.secretName": ("1.33", SECURE),
    "set credentials.metricsToken": ("1.33", PLAIN | METRICS),
    "set networkPolicy.scrapers": ("1.33", SCRAPED | {"networkPolicy": {}}),
    "set metrics.enabled": ("1.33", PLAIN | {"config": {"telemetry": {"metrics": {"address": ":9464"}}}}),
    "for an outside NATS": ("1.33", PLAIN | {"nats": {"credsSecret": "creds"}}),
    "needs Kubernetes 1.33": ("1.32", PLAIN),
    "natsPassword": ("1.33", PLAIN | {"credentials": PLAIN["credentials"] | {"natsPassword": PASSWORD + "@"}}),
    "replcas": ("1.33", PLAIN | {"services": {"scheduler": {"replcas": 3}}}),
}


def run(*command, env=None, cwd=None, refusal=None, silent=False):
    """Returns the output of a command, which must succeed, or fail with the words of refusal."""
    words = [str(word) for word in command]
    if not shutil.which(words[0]):
        sys.exit(f"{words[0]} is missing; see .ci/deploy.mk")
    env = {"PATH": os.environ["PATH"], "HOME": str(scratch)} | (env or {})
    done = subprocess.run(words, env=env, cwd=cwd or scratch, capture_output=True, text=True, timeout=60, check=False)
    said = done.stdout + done.stderr
    if bool(done.returncode) != bool(refusal) or (refusal and refusal not in said) or (silent and said.strip()):
        sys.exit(f"{shlex.join(words)}\n{said}" + (f"\nIt should have been refused with: {refusal}" if refusal else ""))
    return done.stdout


def check_container(command, env, files):
    """Tries a container's command line, with its files moved below a folder of their own."""
    root = Path(tempfile.mkdtemp(dir=scratch))

    def moved(text):
        return re.sub(r"(/etc/(nats|runmesh)|/var/lib/runmesh)", rf"{root}\1", text)

    (root / "etc/runmesh").mkdir(parents=True)
    for name, content in files.items():
        path = root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(moved(content))
    command = [moved(word) for word in command if word != "with-cgroup"]
    if command[0] == "nats-server":
        run(*command, "-t", env=env)
        for setting in ("sync_interval: always", "ping_interval: 2s"):
            if setting not in files["/etc/nats/nats.conf"]:
                sys.exit(f"a nats.conf lacks `{setting}`")
    elif command[1] == "serve":
        # With no credentials it stops after it has read its flags and its config, and before it listens.
        run(*command, cwd=root / "etc/runmesh", refusal="RUNMESH_TOKEN is not set")
    else:
        run(*command, "--help")


def check_image():
    dockerfile = DEPLOY / "docker/Dockerfile"
    run("dockerfile-utils", "lint", dockerfile, silent=True)
    run("shellcheck", DEPLOY / "docker/with-cgroup")
    lines = dict(re.findall(r"^(ENTRYPOINT|CMD) (.*)", dockerfile.read_text(), re.MULTILINE))
    check_container(json.loads(lines["ENTRYPOINT"]) + json.loads(lines["CMD"]), {}, {})


def check_compose():
    command = ["docker-compose", "--file", DEPLOY / "compose/compose.yaml", "config", "--format", "json"]
    env = dict.fromkeys(["RUNMESH_TOKEN", "RUNMESH_SECRET", "NATS_PASSWORD"], PASSWORD)
    for name in env:
        run(*command, env=env | {name: ""}, refusal=name)
    keys = dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"], "key")
    project = json.loads(run(*command, env=env | keys))
    if lacking := keys.keys() - project["services"]["model-gateway"]["environment"].keys():
        sys.exit(f"compose.yaml does not pass {', '.join(sorted(lacking))} to the model-gateway")
    for service in project["services"].values():
        files = {use["target"]: Path(project["configs"][use["source"]]["file"]).read_text() for use in service["configs"]}
        check_container((service.get("entrypoint") or ["runmesh"]) + (service.get("command") or []), service["environment"], files)


def check_pod(pod, config_maps, secret):
    def files_of(volume):
        for source in volume.get("projected", {}).get("sources", [volume]):
            if used := source.get("configMap") or source.get("secret"):
                data = config_maps[used["name"]] if "configMap" in source else secret
                for item in used.get("items") or [{"key": key, "path": key} for key in data]:
                    yield item["path"], data[item["key"]]

    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    for container in pod["containers"]:
        env, files = {}, {}
        for variable in container["env"]:
            env[variable["name"]] = re.sub(r"\$\((\w+)\)", lambda name, env=env: env[name[1]], variable.get("value", PASSWORD))
        for mount in container["volumeMounts"]:
            if mount["name"] != "data":
                files |= {f"{mount['mountPath']}/{path}": content for path, content in files_of(volumes[mount["name"]])}
        check_container(container["command"] + container.get("args", []), env, files)


def check_metrics(install, values, objects):
    """Holds each service's pod and policy against what the rendered config makes it serve."""

    def expect(part, what, got, wanted):
        if got != wanted:
            sys.exit(f"{install}: {part}: {what}: got {got}, and wanted {wanted}")

    parts = {(each["kind"], each["metadata"]["labels"]["app.kubernetes.io/component"]): each for each in objects}
    config = yaml.safe_load(parts["ConfigMap", "config"]["data"]["runmesh.yaml"])
    metrics = config.get("telemetry", {}).pop("metrics", {})
    expect("config", "metrics are on", bool(metrics), "metrics" in values)
    expect("config", "other telemetry", config.get("telemetry", {}), values.get("config", {}).get("telemetry", {}))
    ports = [int(metrics["address"].removeprefix(":"))] if metrics else []
    for name in SERVICES:
        pod = parts["StatefulSet" if name == "sandbox-broker" else "Deployment", name]["spec"]["template"]["spec"]
        container = pod["containers"][0]
        expect(name, "ports named metrics", [each["containerPort"] for each in container["ports"] if each["name"] == "metrics"], ports)
        if "tls" in config:
            secrets = {each["name"]: each.get("secret", {}).get("secretName") for each in pod["volumes"]}
            mounted = {each["mountPath"]: secrets.get(each["name"]) for each in container["volumeMounts"]}
            # A service that has no use for the key must not be given it.
            wanted = values["tls"]["secretName"] if metrics or name == "api-gateway" else None
            for file in config["tls"].values():
                expect(name, f"the Secret with {file}", mounted.get(os.path.dirname(file)), wanted)
        if metrics:
            keys = [each["valueFrom"]["secretKeyRef"]["key"] for each in container["env"] if each["name"] == metrics["token_env"]]
            expect(name, "the key of the scrapers' token", keys, ["metrics-token"])
    if own := parts.get(("Secret", "credentials")):
        expect("credentials", "it has metrics-token", "metrics-token" in own["data"], bool(metrics))
    for (kind, name), each in parts.items():
        if kind == "NetworkPolicy":
            admitted = [port["port"] for rule in each["spec"]["ingress"] if rule.get("from") == SCRAPERS for port in rule["ports"]]
            expect(name, "the ports that scrapers reach", admitted, ports if name in SERVICES else [])


def check_chart():
    def helm(verb, version, values, *flags, refusal=None):
        (scratch / "values.json").write_text(json.dumps(values))
        return run("helm", verb, CHART, "--kube-version", version + ".0", "--values", "values.json", *flags, refusal=refusal)

    run(*shlex.split("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -out crt -keyout key"))
    certificate, key = (scratch / "crt").read_text(), (scratch / "key").read_text()
    secret = {"ca.crt": certificate, "tls.crt": certificate, "tls.key": key, "users.conf": "users: [{user: a, password: b}]"}
    for name, (version, values) in INSTALLS.items():
        helm("lint", version, values, "--strict")
        rendered = helm("template", version, values)
        if rendered != helm("template", version, values, "--is-upgrade"):
            sys.exit(f"{name}: an upgrade with the same values changes something")
        objects = [each for each in yaml.safe_load_all(rendered) if each]
        config_maps = {each["metadata"]["name"]: each["data"] for each in objects if each["kind"] == "ConfigMap"}
        for each in objects:
            try:
                kubernetes_validate.validate(each, version, strict=True)
            except kubernetes_validate.ValidationError as error:
                sys.exit(f"{name}: {each['kind']} {each['metadata']['name']}: {list(error.path)}: {error.message}")
            if each["kind"] in ("Deployment", "StatefulSet"):
                check_pod(each["spec"]["template"]["spec"], config_maps, secret)
        check_metrics(name, values, objects)
    for refusal, (version, values) in REFUSALS.items():
        helm("template", version, values, refusal=refusal)


def check_units():
    units = shutil.copytree(DEPLOY / "systemd", scratch / "units")
    for unit in units.glob("*.service"):
        text = unit.read_text()
        command = re.search(r"^ExecStart=/usr/local/bin/(.*) \$RUNMESH_FLAGS$", text, re.MULTILINE)[1]
        check_container(command.replace("%i", "scheduler").split(), {}, {})
        unit.write_text(text.replace("/usr/local/bin/runmesh", shutil.which("runmesh")))
    names = ["runmesh.service"] + [f"runmesh@{name}.service" for name in SERVICES]
    # It only warns of a key that it does not know.
    run("systemd-analyze", "verify", "--man=no", *names, env={"SYSTEMD_UNIT_PATH": f"{units}:"}, silent=True)
    run("systemd-sysusers", "--dry-run", "--root", scratch, units / "sysusers.conf")


def check_apparmor():
    profile = (DEPLOY / "apparmor/runmesh").read_text()
    if not Path("/etc/apparmor.d/abi/4.0").exists():
        print("  this AppArmor is older than 4, so the profile is parsed without its userns rule")
        profile = profile.replace("<abi/4.0>", "<abi/3.0>").replace("  userns,\n", "")
    (scratch / "profile").write_text(profile)
    run("apparmor_parser", "--skip-kernel-load", "--skip-cache", "--quiet", "profile")


with tempfile.TemporaryDirectory() as folder:
    scratch = Path(folder)
    for check in (check_image, check_compose, check_chart, check_units, check_apparmor):
        print(check.__name__.replace("_", " "), flush=True)
        check()
