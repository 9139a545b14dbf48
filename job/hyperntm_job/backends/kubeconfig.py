"""Choosing a Kubernetes cluster: from the kubeconfig, or from inside a pod."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy from kubernetes import client, config
lazy from kubernetes.config.kube_config import KubeConfigMerger
lazy from yaml import YAMLError  # type: ignore[import-untyped]

from hyperntm.validation.errors import InputError

IN_CLUSTER_CONTEXT = "(in-cluster)"


@dataclass(frozen=True)
class ClusterConnection:
    context: str
    server: str  # the API server's URL, without credentials
    batch_api: Any
    core_api: Any


def connect_to_cluster(context: str | None, server: str | None) -> ClusterConnection:
    """Load the context that best matches `server` and `context`, or else the current one.

    Both come from the store, so they only select among the user's own contexts: credentials
    are never sent to an address that the kubeconfig does not name.
    """
    try:
        configuration = client.Configuration()
    except ImportError:
        raise InputError("this back end needs hyperntm's `kubernetes` extra") from None

    kubeconfig = os.environ.get("KUBECONFIG") or "~/.kube/config"
    try:
        # Path.expanduser would raise in a pod whose uid has no home directory.
        files = map(Path, map(os.path.expanduser, kubeconfig.split(os.pathsep)))
        paths = os.pathsep.join(
            str(file) for file in files if file.is_file() and file.stat().st_size
        )
        servers, current_context = _read_contexts(paths)
        if not servers and "KUBERNETES_SERVICE_HOST" in os.environ:
            selected = IN_CLUSTER_CONTEXT
            config.load_incluster_config(configuration)
        elif selected := _select_context(servers, current_context, context, server):
            config.load_kube_config(paths, selected, configuration)
        else:
            raise InputError(
                f"Kubernetes: the kubeconfig {kubeconfig} is missing or has no current context,"
                " and there is no in-cluster configuration"
            )
    except (config.ConfigException, OSError) as error:
        raise InputError(f"Kubernetes: {error}") from None
    except YAMLError, UnicodeError, TypeError, AttributeError:  # the message may quote a token
        raise InputError(f"Kubernetes: the kubeconfig {kubeconfig} is malformed") from None
    api_client = client.ApiClient(configuration)
    apis = client.BatchV1Api(api_client), client.CoreV1Api(api_client)
    return ClusterConnection(selected, _normalize_server(configuration.host), *apis)


def _read_contexts(paths: str) -> tuple[dict[str, str], str]:
    """Return each context's server and the current context, running no credential plugin."""
    merged = KubeConfigMerger(paths).config
    if merged is None:
        return {}, ""
    servers = {}
    for entry in merged["contexts"].value:
        cluster = merged["clusters"].get_with_name(entry["context"]["cluster"], safe=True)
        if cluster is not None:
            servers[entry["name"]] = _normalize_server(cluster["cluster"]["server"])
    return servers, merged.safe_get("current-context") or ""


def _select_context(
    servers: dict[str, str], current_context: str, context: str | None, server: str | None
) -> str:
    """The server takes precedence over the name, since contexts can be renamed."""
    candidates = [name for name in (context, current_context) if name in servers]
    matches = [name for name in (*candidates, *servers) if servers[name] == server]
    return next(iter(matches + candidates), "")


def _normalize_server(url: str) -> str:
    return re.sub(r"://[^/]*@", "://", url).rstrip("/")
