"""Self-managed TLS: keeps the CA, caBundle and this replica's serving certificate in step."""

from datetime import UTC, datetime, timedelta

from upsert_guard.cluster.client import ApiError, Client
from upsert_guard.cluster.registration import Registration
from upsert_guard.config.schema import Config
from upsert_guard.names import NAME
from upsert_guard.tls import issue
from upsert_guard.tls.issue import Credential
from upsert_guard.tls.serving import Serving
from upsert_guard.tls.store import Authorities, Store


class SelfManaged:
    def __init__(self, serving: Serving, client: Client, config: Config) -> None:
        self.serving, self.client, self.settings = serving, client, config.tls
        self.store = Store(client, config.namespace)
        self.hosts = frozenset({f"{NAME}.{config.namespace}.svc", "localhost", "127.0.0.1"})
        self.signer: Credential | None = None
        self._published: tuple[Credential, datetime] | None = None
        self._leaf: Credential | None = None
        self._leaf_for: object = None

    def tick(self) -> None:
        try:
            self._synchronise()
        except ApiError as error:
            if error.status != 409:
                raise
            self._synchronise()  # Another replica was first. Take what it wrote.
        finally:
            # The CA's key is in memory, so renewal goes on while the API server is out of reach.
            self._renew(datetime.now(UTC))

    def _synchronise(self) -> None:
        # Read before the Secret: a bundle built from an outdated Secret then fails on its resourceVersion.
        registration = Registration(self.client)
        self.hosts |= registration.hosts
        now = datetime.now(UTC)
        stored = self.store.read()
        authorities = self._next(stored, registration, now)
        if authorities is not stored:
            self.store.write(authorities)
        self.serving.certificates["ca"] = authorities.current.certificate
        registration.publish(authorities.bundle)
        self._choose_signer(authorities, now)

    def _next(self, stored: Authorities | None, registration: Registration, now: datetime) -> Authorities:
        if stored and not stored.current.due(now):
            # Every certificate that a previous CA signed has expired by then.
            retired = now >= stored.current.issued + self.settings.cert_lifetime + self._settle
            return Authorities(stored.current, ()) if stored.previous and retired else stored
        # With the Secret gone, running replicas still serve certificates of whatever caBundle holds.
        bundles = [stored.bundle] if stored else sorted(registration.bundles)
        trusted = dict.fromkeys(each for bundle in bundles for each in issue.parse(bundle))
        previous = tuple(each for each in trusted if each.not_valid_after_utc > now)
        return Authorities(issue.new_authority(now, self.settings.ca_lifetime), previous)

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
        if not authorities.previous or now >= since + self._settle:
            self.signer = self._published[0]

    def _renew(self, now: datetime) -> None:
        if not self.signer or self.signer.expires <= now:
            return
        wanted = (self.signer.certificate, self.hosts)
        if not self._leaf or self._leaf_for != wanted or self._leaf.due(now):
            leaf = issue.new_serving(self.signer, self.hosts, now, self.settings.cert_lifetime)
            self.serving.use(issue.pem([leaf.certificate]), leaf.key_pem)
            self._leaf, self._leaf_for = leaf, wanted
