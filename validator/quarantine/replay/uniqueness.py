"""Applies blocking uniqueness checks to a replay, which takes part in the same protocol as the running gates."""

import random
from collections.abc import Sequence

from validator.clock import StopFlag, SystemClock
from validator.errors import InfrastructureError
from validator.formats.codec import ReadOptions
from validator.gate.validators import StreamValidator
from validator.kafka.admin import Stopped
from validator.quality.claims import ClaimReader
from validator.quality.dedup_store import Changelog, DedupStore, KeyPending
from validator.quality.key_store import KeyStore
from validator.quarantine.replay.attempt import ABORT_DELAY_SECONDS, Hold, ReplayAttempt, SourceRecord
from validator.settings.model import Mode, StreamSettings

_RETRY_SECONDS = 0.2


class UniquenessGuard:
    """A `ReplayGuard`. A record is a duplicate if its key was delivered since one window before its own timestamp."""

    hold = Hold.DUPLICATE

    def __init__(
        self,
        changelog: Changelog,
        stream: StreamSettings,
        validator: StreamValidator,
        options: ReadOptions,
        stop: StopFlag,
        *,
        dry_run: bool,
    ) -> None:
        self._stop = stop
        self._clock = SystemClock()
        self._timeout = stream.transaction_timeout.total_seconds() + ABORT_DELAY_SECONDS
        self._dedup = DedupStore(changelog, stream.uniqueness_limit, self._clock, open_ended=True)
        self._dedup.reload(ClaimReader(validator, options, enforced=stream.mode is Mode.ENFORCE))
        # A dry run writes nothing that could be read back, so it keeps the keys that it would have sent.
        scopes = self._dedup.store.scopes
        self._dry_run_keys = KeyStore(scopes, stream.uniqueness_limit, open_ended=True) if dry_run else None
        self._is_writing = self._was_declined = False

    def refresh(self, *, writing: bool) -> None:
        self._is_writing = writing

    def hold_reasons(self, attempts: Sequence[ReplayAttempt]) -> Sequence[str | None]:
        if self._is_writing:
            sent = [("", attempt.target or 0, attempt.record.key, attempt.value, 0, None) for attempt in attempts]
            self._was_declined = not self._dedup.confirm(sent)
            return ["another writer has just sent one of these keys" if self._was_declined else None] * len(attempts)
        deadline, must_wait = self._clock.seconds() + self._timeout, self._was_declined
        while attempts:
            # The wait is random, so that the replay does not collide again with a gate that backed off at the same
            # time.
            if self._stop.wait(random.uniform(0, _RETRY_SECONDS) * must_wait):
                raise Stopped
            must_wait, self._was_declined = True, False
            try:
                if not (reason := self._dedup.catch_up(min(attempt.record.time_ms for attempt in attempts))):
                    return self._check_batch(attempts)
            except KeyPending as pending:
                reason = str(pending)
            if self._dedup.is_reading:
                deadline = self._clock.seconds() + self._timeout
            elif self._clock.seconds() > deadline:
                raise InfrastructureError(f"{reason.rstrip('.')}. Run the command again; it goes on where it stopped.")
        return []

    def close(self) -> None:
        self._dedup.close()
        if self._dry_run_keys is not None:
            self._dry_run_keys.close()

    def _check_batch(self, attempts: Sequence[ReplayAttempt]) -> list[str | None]:
        if self._dry_run_keys is not None:
            self._dry_run_keys.rollback()
        hold_reasons = list(map(self._hold_reason, attempts))
        if self._dry_run_keys is not None:
            self._dry_run_keys.commit()
        return hold_reasons

    def _hold_reason(self, attempt: ReplayAttempt) -> str | None:
        dry_run_keys = self._dry_run_keys
        claims = [claim for claim in self._dedup.reader.of_record(SourceRecord(attempt)) if claim.check.scope.blocks]
        counts = [] if dry_run_keys is None else list(map(dry_run_keys.count_repeats, claims))
        for claim, count in zip(claims, counts if any(counts) else self._dedup.admit(claims), strict=True):
            if count:
                return f"check '{claim.check.id.check}': its key has been delivered; --allow-duplicates sends it"
        if dry_run_keys is not None:
            dry_run_keys.take(claims)
        return None
