"""A real Kubernetes control plane on loopback, and a fake kubelet."""

import base64
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def run_kubectl(kubeconfig, *arguments):
    command = ["kubectl", f"--kubeconfig={kubeconfig}", f"--cache-dir={kubeconfig.parent}/cache"]
    return subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)


@contextmanager
def start_control_plane(directory):
    """Yields the kubeconfig files of an administrator and of a member of `hyperntm-launchers`."""
    etcd, peer, port = (find_free_port() for _ in range(3))
    groups = {"admin": "system:masters", "launcher": "hyperntm-launchers"}
    tokens = {user: secrets.token_hex() for user in groups}
    (directory / "tokens").write_text("".join(f"{tokens[u]},{u},{u},{groups[u]}\n" for u in groups))
    admin, launcher = (_write_kubeconfig(directory / user, port, tokens[user]) for user in groups)
    key = directory / "key"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)

    with ExitStack() as stack:

        def start(program, **flags):
            arguments = [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
            log = stack.enter_context((directory / f"{program}.log").open("w"))
            process = subprocess.Popen([program, *arguments], stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)

        start(
            "etcd",
            data_dir=directory / "etcd",
            listen_client_urls=f"http://127.0.0.1:{etcd}",
            advertise_client_urls=f"http://127.0.0.1:{etcd}",
            listen_peer_urls=f"http://127.0.0.1:{peer}",
        )
        start(
            "kube-apiserver",
            etcd_servers=f"http://127.0.0.1:{etcd}",
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=port,
            cert_dir=directory,
            endpoint_reconciler_type="none",
            service_cluster_ip_range="10.0.0.0/24",
            authorization_mode="RBAC",
            token_auth_file=directory / "tokens",
            service_account_issuer="https://127.0.0.1",
            service_account_key_file=key,
            service_account_signing_key_file=key,
        )
        deadline = time.monotonic() + 120
        while run_kubectl(admin, "get", "--raw=/readyz").returncode:
            assert time.monotonic() < deadline, (directory / "kube-apiserver.log").read_text()[
                -2000:
            ]
            time.sleep(0.5)
        start(
            "kube-controller-manager",
            kubeconfig=admin,
            secure_port=0,
            leader_elect="false",
            controllers="job,serviceaccount,garbagecollector,namespace",
        )
        yield admin, launcher


def _write_kubeconfig(path, port, token):
    authority = str(path.parent / "apiserver.crt")
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": authority}
    config = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    path.write_text(json.dumps(config))
    return path


class FakeKubelet:
    """Runs each pod's command as a process with only the pod's environment, and reports its end."""

    def __init__(self, kubeconfig, namespace="hyperntm"):
        from kubernetes import client, config

        self.api = client.CoreV1Api(config.new_client_from_config(str(kubeconfig)))
        self.namespace = namespace
        self.running = {}  # pod's name -> process
        self.exits = []  # (job's name, index, exit code)
        self._seen = set()

    def list_pods(self):
        return self.api.list_namespaced_pod(self.namespace).items

    def tick(self):
        for pod in self.list_pods():
            name = pod.metadata.name
            if name not in self._seen:
                self._seen.add(name)
                self._start(pod)
            elif name in self.running and self.running[name].poll() is not None:
                self._finish(pod, self.running.pop(name).returncode)

    def evict_pod(self, name):
        """Simulate the loss of the pod's node."""
        self._patch_status(name, conditions=[{"type": "DisruptionTarget", "status": "True"}])
        self.running[name].kill()

    def close(self):
        for process in self.running.values():
            process.kill()
            process.wait()

    def _start(self, pod):
        (container,) = pod.spec.containers
        # The image would supply the kernels.
        inherited = ("HOME", "XDG_CACHE_HOME", "HYPERNTM_CACHE", "NUMBA_BOUNDSCHECK")
        environment = {name: os.environ[name] for name in inherited if name in os.environ}
        for source in container.env_from:
            secret = self.api.read_namespaced_secret(source.secret_ref.name, self.namespace)
            environment |= {k: base64.b64decode(v).decode() for k, v in secret.data.items()}
        for variable in container.env:
            label = variable.value_from.field_ref.field_path.split("'")[1]
            environment[variable.name] = pod.metadata.labels[label]
        program, *arguments = container.command
        assert program == "hyperntm"
        self.running[pod.metadata.name] = subprocess.Popen(
            [sys.executable, "-m", "hyperntm_job", *arguments], env=environment
        )
        self._patch_status(pod.metadata.name, phase="Running")

    def _finish(self, pod, code):
        code = code if code >= 0 else 128 - code
        labels, (container,) = pod.metadata.labels, pod.spec.containers
        index = int(labels["batch.kubernetes.io/job-completion-index"])
        self.exits.append((labels["batch.kubernetes.io/job-name"], index, code))
        status = {"name": container.name, "image": container.image, "imageID": ""}
        # An end long ago skips the controller's delay before a retry.
        ended = {"exitCode": code, "finishedAt": "2020-01-01T00:00:00Z"}
        status |= {"ready": False, "restartCount": 0, "state": {"terminated": ended}}
        phase = "Failed" if code else "Succeeded"
        self._patch_status(pod.metadata.name, phase=phase, containerStatuses=[status])

    def _patch_status(self, name, **status):
        self.api.patch_namespaced_pod_status(name, self.namespace, {"status": status})
