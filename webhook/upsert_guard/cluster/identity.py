"""Who the caller is, and what an account may do."""

import msgspec

from upsert_guard.cluster.client import Client
from upsert_guard.policy.objects import User


def whoami(client: Client) -> User:
    answer = client.call("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    return msgspec.convert(answer["status"]["userInfo"], User)


def may(client: Client, user: User, attributes: dict[str, str], timeout: float = 30) -> bool:
    who = {"user": user.username, "groups": user.groups, "uid": user.uid, "extra": user.extra}
    spec = who | {"resourceAttributes": attributes}
    answer = client.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec}, timeout=timeout)
    return bool(answer["status"]["allowed"])
