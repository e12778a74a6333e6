"""The guard's Deployment and what surrounds it."""

import hashlib

import yaml

from upsert_guard.config.dump import dump
from upsert_guard.config.schema import Config
from upsert_guard.names import LABELS, METRICS_PORT, NAME, TLS_PORT, Manifest, manifest

MEMORY_LIMIT_MIB = 512


def namespace(config: Config) -> Manifest:
    built = manifest("v1", "Namespace", config.namespace)
    built["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] = "restricted"
    return built


def objects(config: Config, image: str) -> list[Manifest]:
    where = config.namespace
    # The pod learns its namespace from the downward API.
    text = yaml.safe_dump({"mode": str(config.mode)} | {k: v for k, v in dump(config).items() if k != "namespace"})
    ports = [
        {"name": "https", "port": 443, "targetPort": "https"},
        {"name": "metrics", "port": METRICS_PORT, "targetPort": "metrics"},
    ]
    budget = {"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow", "selector": _own_pods()}
    return [
        manifest("v1", "ConfigMap", NAME, where, data={"config.yaml": text}),
        manifest("v1", "Service", NAME, where, spec={"selector": dict(LABELS), "ports": ports}),
        manifest("apps/v1", "Deployment", NAME, where, spec=_deployment(image, text, config.service_account)),
        manifest("policy/v1", "PodDisruptionBudget", NAME, where, spec=budget),
    ]


def _own_pods() -> Manifest:
    return {"matchLabels": dict(LABELS)}


def _deployment(image: str, config_text: str, account: str) -> Manifest:
    spread = [
        {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": _own_pods()}
        for key in ("kubernetes.io/hostname", "topology.kubernetes.io/zone")
    ]
    checksum = {"checksum/config": hashlib.sha256(config_text.encode()).hexdigest()}
    return {
        "replicas": 2,
        "selector": _own_pods(),
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        "template": {
            "metadata": {"labels": dict(LABELS), "annotations": checksum},
            "spec": {
                "serviceAccountName": account,
                "enableServiceLinks": False,
                "terminationGracePeriodSeconds": 30,
                "nodeSelector": {"kubernetes.io/os": "linux"},
                "topologySpreadConstraints": spread,
                "securityContext": {
                    "runAsNonRoot": True,
                    "runAsUser": 65532,
                    "runAsGroup": 65532,
                    "seccompProfile": {"type": "RuntimeDefault"},
                },
                "containers": [_container(image)],
                "volumes": [
                    {"name": "config", "configMap": {"name": NAME}},
                    {"name": "tmp", "emptyDir": {"medium": "Memory", "sizeLimit": "16Mi"}},
                ],
            },
        },
    }


def _probe(path: str, period: int, failures: int) -> Manifest:
    target = {"path": path, "port": "metrics"}
    return {"httpGet": target, "periodSeconds": period, "timeoutSeconds": 3, "failureThreshold": failures}


def _container(image: str) -> Manifest:
    own_namespace = {"fieldRef": {"fieldPath": "metadata.namespace"}}
    return {
        "name": NAME,
        "image": image,
        "args": ["serve", "--config=/etc/upsert-guard/config.yaml", "--host=::"],
        "env": [{"name": "UPSERT_GUARD_NAMESPACE", "valueFrom": own_namespace}],
        "ports": [{"name": "https", "containerPort": TLS_PORT}, {"name": "metrics", "containerPort": METRICS_PORT}],
        "startupProbe": _probe("/healthz", 2, 60),
        "readinessProbe": _probe("/readyz", 5, 3),
        "livenessProbe": _probe("/healthz", 10, 6),
        # Endpoints take a moment to drop a stopping pod, and reviews keep arriving until they have.
        "lifecycle": {"preStop": {"sleep": {"seconds": 5}}},
        # A CPU limit would throttle the cluster's write path.
        "resources": {"requests": {"cpu": "100m", "memory": "192Mi"}, "limits": {"memory": f"{MEMORY_LIMIT_MIB}Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [
            {"name": "config", "mountPath": "/etc/upsert-guard", "readOnly": True},
            {"name": "tmp", "mountPath": "/tmp"},
        ],
    }
