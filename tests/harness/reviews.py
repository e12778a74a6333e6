"""AdmissionReviews for talking to the guard directly."""

import json
import re
import socket
import ssl
from contextlib import contextmanager

from harness.objects import config_map


def entry(manager, fields=None, operation="Apply", time="2026-01-01T00:00:00Z"):
    fields = {"f:data": {"f:a": {}}} if fields is None else fields
    return {"manager": manager, "operation": operation, "time": time, "fieldsType": "FieldsV1", "fieldsV1": fields}


def takeover(name="settings", namespace="default", data=None, manager="pulumi-kubernetes-a", kind="ConfigMap"):
    """A review that the guard refuses. For Pulumi's create it needs no request of its own."""

    def obj(*entries):
        built = config_map(namespace, name, **(data or {"a": "1"}))
        built["metadata"] |= {"uid": "u", "creationTimestamp": "2026-01-01T00:00:00Z", "managedFields": list(entries)}
        return built

    creator = entry("kubectl-create", operation="Update")
    request = {
        "uid": "1",
        "kind": {"group": "", "version": "v1", "kind": kind},
        "resource": {"group": "", "version": "v1", "resource": "configmaps"},
        "name": name,
        "namespace": namespace,
        "operation": "UPDATE",
        "userInfo": {"username": "ci", "groups": ["system:authenticated"]},
        "object": obj(entry(manager), creator),
        "oldObject": obj(creator),
        "dryRun": False,
        "options": {"kind": "UpdateOptions", "apiVersion": "meta.k8s.io/v1", "fieldManager": manager},
    }
    request["options"]["fieldValidation"] = "Warn"
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def encode(review):
    return json.dumps(review, separators=(",", ":")).encode()


@contextmanager
def poster(port, ca, where):
    """Yields a function that posts a body on one kept-alive connection, and returns the answer."""
    context = ssl.create_default_context(cafile=ca)
    with context.wrap_socket(socket.create_connection(("127.0.0.1", port), 60), server_hostname="127.0.0.1") as sock:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def post(body):
            head = f"POST {where} HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n"
            sock.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            answer = sock.recv(65536)
            assert answer.startswith(b"HTTP/1.1 200"), answer
            total = answer.index(b"\r\n\r\n") + 4 + int(re.search(rb"Content-Length: (\d+)", answer)[1])
            while len(answer) < total:
                answer += sock.recv(65536)
            return answer

        yield post
