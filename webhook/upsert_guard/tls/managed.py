"""Self-managed TLS: keeps the CA, caBundle and this replica's serving certificate in step."""

from collections.abc import Callable
from datetime import datetime, timedelta

from cryptography import x509

from upsert_guard.cluster.client import ApiError, Client
from upsert_guard.cluster.registration import Registration
from upsert_guard.config.schema import Config
from upsert_guard.names import NAME
from upsert_guard.tls import issue
from upsert_guard.tls.issue import Credential
from upsert_guard.tls.serving import Serving
from upsert_guard.tls.store import Authorities, Store
from upsert_guard.tls.trust import out_of_date

# A restore is just when a replica may lose the API server for a while.
_MISSED_CHECKS = 5


class SelfManaged:
    def __init__(self, serving: Serving, client: Client, config: Config, replaced: Callable[[str], None]) -> None:
        """`replaced` is told why a stored CA could not be used."""
        self.serving, self.client, self.settings, self.replaced = serving, client, config.tls, replaced
        self._unlisted_since: dict[x509.Certificate, datetime] = {}
        self.store = Store(client, config.namespace)
        self.hosts = frozenset({f"{NAME}.{config.namespace}.svc", "localhost", "127.0.0.1"})
        self.signer: Credential | None = None
        self._published: tuple[Credential, datetime] | None = None
        self._leaf: Credential | None = None
        self._leaf_for: object = None

    def tick(self) -> None:
        try:
            # Another replica may be first at the Secret, and then at each of the two webhook configurations.
            for attempts_left in reversed(range(4)):
                try:
                    return self._synchronise()
                except ApiError as error:
                    if error.status != 409 or not attempts_left:
                        raise
        finally:
            # The CA's key is in memory, so renewal goes on while the API server is out of reach.
            self._renew(self.client.now())

    def _synchronise(self) -> None:
        # Read before the Secret: a bundle built from an outdated Secret then fails on its resourceVersion.
        registration = Registration(self.client)
        self.hosts |= registration.hosts
        now = self.client.now()
        stored = self.store.read()
        authorities = self._next(stored, registration, now)
        if authorities is not stored:
            self.store.write(authorities)
        self.serving.certificates["ca"] = authorities.current.certificate
        self.serving.bundle = authorities.bundle + issue.pem(self._lingering(authorities, registration, now))
        registration.publish(self.serving.bundle)
        # Publishing may have been slow, and API servers can only now begin to load the bundle.
        self._choose_signer(authorities, self.client.now())

    def _next(self, stored: Authorities | None, registration: Registration, now: datetime) -> Authorities:
        if stored and (problem := out_of_date(stored.current.certificate, now)):
            self.replaced(f"the CA {problem}, by the API server's clock, so a new one is made")
        elif stored and not stored.current.due(now):
            # Every certificate that a previous CA signed has expired by then.
            retired = now >= stored.current.issued + self.settings.cert_lifetime + self._settle
            return Authorities(stored.current, ()) if stored.previous and retired else stored
        # With the Secret gone, running replicas still serve certificates of whatever caBundle holds.
        bundles = [stored.bundle] if stored else sorted(registration.bundles)
        trusted = dict.fromkeys(each for bundle in bundles for each in issue.parse(bundle))
        previous = tuple(each for each in trusted if not out_of_date(each, now))
        return Authorities(issue.new_authority(now, self.settings.ca_lifetime), previous)

    def _lingering(self, authorities: Authorities, registration: Registration, now: datetime) -> list[x509.Certificate]:
        """CAs that the Secret no longer lists, as after a restore. Replicas may still serve certificates of theirs."""
        listed = (authorities.current.certificate, *authorities.previous)
        published = [each for bundle in sorted(registration.bundles) for each in issue.parse(bundle)]
        self._unlisted_since = {each: self._unlisted_since.get(each, now) for each in published if each not in listed}
        patience = self._settle + self.settings.check_interval * _MISSED_CHECKS
        kept = [each for each, since in self._unlisted_since.items() if now <= since + patience]
        in_use = [self.signer.certificate] if self.signer and self.signer.certificate not in listed else []
        return [each for each in dict.fromkeys(kept + in_use) if not out_of_date(each, now)]

    @property
    def _settle(self) -> timedelta:
        """Time for every API server to load a new caBundle."""
        return self.settings.check_interval * 2

    def _choose_signer(self, authorities: Authorities, now: datetime) -> None:
        current = authorities.current
        if not self._published or self._published[0].certificate != current.certificate:
            self._published = current, now
        # A replica that starts long after a CA change has nothing to wait for.
        since = self._published[1] if self.signer else current.issued
        is_unusable = self.signer and out_of_date(self.signer.certificate, now)
        if is_unusable or not (self.signer or authorities.previous) or now >= since + self._settle:
            self.signer = self._published[0]

    def _renew(self, now: datetime) -> None:
        if not self.signer or self.signer.expires <= now:
            return
        wanted = (self.signer.certificate, self.hosts)
        if (
            not self._leaf
            or self._leaf_for != wanted
            or self._leaf.due(now)
            or out_of_date(self._leaf.certificate, now)
        ):
            leaf = issue.new_serving(self.signer, self.hosts, now, self.settings.cert_lifetime)
            self.serving.use(issue.pem([leaf.certificate]), leaf.key_pem)
            self._leaf, self._leaf_for = leaf, wanted
