"""Defaults of the deployment files, which cannot be applied here."""

from pathlib import Path

import yaml
from cfnlint.decode import cfn_yaml

ROOT = Path(__file__).parents[1]


def load_template():
    return cfn_yaml.load(ROOT / "infra/aws/hyperntm.yaml")


def test_the_default_instance_types_exist_in_every_region():
    template = load_template()
    compute = template["Resources"]["Compute"]["Properties"]["ComputeResources"]
    assert compute["InstanceTypes"] == {"Ref": "InstanceTypes"}
    assert template["Parameters"]["InstanceTypes"]["Default"] == "default_x86_64"
    assert "--platform linux/amd64" in (ROOT / "docs/aws-batch.md").read_text()


def test_the_queue_cancels_jobs_that_fit_no_instance():
    actions = load_template()["Resources"]["Queue"]["Properties"]["JobStateTimeLimitActions"]
    assert {action["Reason"] for action in actions} >= {
        "MISCONFIGURATION:JOB_RESOURCE_REQUIREMENT",
        "MISCONFIGURATION:COMPUTE_ENVIRONMENT_MAX_RESOURCE",
    }


def test_compose_needs_no_minio_image():
    services = yaml.safe_load((ROOT / "infra/compose.yaml").read_text())["services"]
    assert not [service for service in services.values() if "minio" in service.get("image", "")]


def test_the_image_has_the_project_s_python_version():
    version = (ROOT / ".python-version").read_text().strip()
    assert f"ARG BASE=docker.io/library/python:{version}" in (ROOT / "Dockerfile").read_text()
