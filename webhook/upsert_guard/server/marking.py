"""The two cases in which the guard patches a live object itself."""

import time
from concurrent.futures import ThreadPoolExecutor

from upsert_guard.admission.review import Review
from upsert_guard.cluster.client import ApiError, Client
from upsert_guard.cluster.discovery import Resource
from upsert_guard.cluster.metadata import list_metadata, write_marks
from upsert_guard.errors import GuardError
from upsert_guard.policy import marks
from upsert_guard.policy.objects import Key, Meta, Write
from upsert_guard.server.background import Background

# Well inside the webhook's time-out, since the answer depends on the result.
PATCH_SECONDS = 2.5
_RETRY_SECONDS = 2
_REMEMBERED = 1024
_WAITS = (0.05, 0.2, 0.75, 2)


def _resource(review: Review, write: Write) -> Resource:
    return Resource(write.ref.group, review.version, review.resource, write.ref.kind, bool(write.ref.namespace))


class Marking:
    def __init__(self, client: Client, background: Background) -> None:
        self.client, self.background = client, background
        self._patches = ThreadPoolExecutor(8, "marking")
        self._later = background.queue("marking", 256)
        self._labelled: dict[tuple[str, str], float] = {}

    def _patch(self, review: Review, write: Write, uid: str, values: dict[Key, str], dry_run: bool) -> Meta | None:
        if not uid:
            return None  # Reviews are not authenticated. The uid shows that the sender has at least seen the object.
        resource = _resource(review, write)
        job = self._patches.submit(
            write_marks,
            self.client,
            resource,
            write.ref,
            values,
            metadata={"uid": uid},
            dry_run=dry_run,
            timeout=PATCH_SECONDS,
        )
        try:
            return job.result(PATCH_SECONDS)
        except (ApiError, TimeoutError) as error:
            job.cancel()
            # Another webhook's refusal could quote the object, so only the status is logged.
            cause = error.status if isinstance(error, ApiError) and error.status else "no answer"
            self.background.failed("marking", GuardError(f"cannot patch {write.ref}: {cause}"))
            return None

    def contest(self, review: Review, write: Write, old: Meta) -> bool:
        """Labels the object `contested`, and returns whether it is now protected."""
        live = self._patch(review, write, old.uid, {marks.PROTECTED: "contested"}, dry_run=False)
        if not live or not marks.blocks_delete(write.ref, live):
            return False
        if len(self._labelled) >= _REMEMBERED:
            self._labelled.clear()
        self._labelled[live.uid, live.resource_version] = time.monotonic() + _RETRY_SECONDS
        return True

    def is_retry(self, old: Meta) -> bool:
        """The label changes the object under the refused request, so the API server tries that request once more."""
        return bool(self._labelled) and self._labelled.pop((old.uid, old.resource_version), 0) > time.monotonic()

    def defer(self, review: Review, write: Write, old: Meta, values: dict[Key, str]) -> bool:
        """Writes the marks after the apply instead of in it, and returns whether it can."""
        if not self._patch(review, write, old.uid, values, dry_run=True):
            return False
        resource, ref, manager = _resource(review, write), write.ref, write.manager
        leaves_entry, uid = bool(write.new.entries_of(manager)), old.uid

        def mark_once_applied() -> None:
            for seconds in _WAITS:
                time.sleep(seconds)
                live = next(list_metadata(self.client, resource, ref.namespace, name=ref.name), None)
                if live and (live.entries_of(manager) or not leaves_entry):
                    write_marks(self.client, resource, ref, values, metadata={"uid": uid})
                    return

        return self._later(mark_once_applied)
