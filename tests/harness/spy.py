"""Webhooks that admit everything and keep each review, to show what a filter lets through."""

import base64
import json
import ssl
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import pki
from harness.objects import RBAC


@contextmanager
def spy(plane, prefix, hooks, late_by=None, patch=None):
    """Registers the hooks, for what the tests do to ConfigMaps, Roles and Namespaces whose names have the prefix.

    Yields the list of (hook's name, review), in order of arrival. `late_by` has the seconds that some hooks take to
    answer, and puts them all behind the recorder. So does a JSON `patch`, with which each then answers.
    """
    seen = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm, timeout = "HTTP/1.1", True, 60

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            seen.append((name := self.path[1:].partition("?")[0], body))
            time.sleep((late_by or {}).get(name, 0))
            review = json.loads(body)
            review["response"] = {"uid": review.pop("request")["uid"], "allowed": True}
            if patch:
                review["response"] |= {
                    "patchType": "JSONPatch",
                    "patch": base64.b64encode(json.dumps(patch).encode()).decode(),
                }
            answer = json.dumps(review).encode()
            head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(answer)}\r\n\r\n"
            self.wfile.write(head.encode() + answer)

        def log_message(self, *_):
            pass

    cert, key = pki.self_signed(plane.dir, "spy")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        bundle = base64.b64encode(cert.read_bytes()).decode()
        place = "request.?namespace.orValue('') + '/' + request.?name.orValue('')"
        others = "'^system:serviceaccount:(kube-system|upsert-guard):'"
        ours = f"({place}).contains('{prefix}') && !request.userInfo.username.matches({others})"
        kinds = {"apiGroups": ["", RBAC], "apiVersions": ["v1"], "resources": ["configmaps", "namespaces", "roles"]}
        webhooks = [
            {key: value for key, value in hook.items() if key != "path"}
            | {
                "name": f"{hook['name']}.spy",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}/{hook['name']}", "caBundle": bundle},
                "rules": [hook["rules"][0] | kinds],
                "matchConditions": [*hook.get("matchConditions", ()), {"name": "ours", "expression": ours}],
            }
            for hook in hooks
        ]
        # Mutating configurations run in order of name, so this one sees each request before the recorder edits it.
        configuration = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
        configuration |= {"metadata": {"name": "z-spy" if late_by or patch else "a-spy"}, "webhooks": webhooks}
        plane.api.create(configuration).must()
        try:
            yield seen
        finally:
            plane.api.delete(configuration).must()
            server.shutdown()
