"""A contract on trial: it judges each record beside the enforced one, and only counts."""

import math

from validator.errors import InfrastructureError
from validator.gate.observer import ShadowLabels, ShadowOutcome
from validator.gate.placement import Routing, causes
from validator.gate.session import Clock
from validator.gate.validators import ValidationResult
from validator.gate.versions import VersionValidator
from validator.records import Headers

# Each try of a registry that is down would hold up the stream.
_REST_SECONDS = 30.0
# By whether the record passed the enforced contract, and the shadow.
_OUTCOMES = {
    (True, True): ShadowOutcome.VALID,
    (True, False): ShadowOutcome.NEWLY_QUARANTINED,
    (False, True): ShadowOutcome.NEWLY_ACCEPTED,
    (False, False): ShadowOutcome.QUARANTINED,
}


class ShadowTrial:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._rest_until = -math.inf

    def count(
        self,
        shadow: VersionValidator,
        value: bytes,
        headers: Headers | None,
        enforced: ValidationResult,
        routing: Routing,
    ) -> None:
        outcome = ShadowOutcome.UNCHECKED
        if self._clock.seconds() >= self._rest_until:
            try:
                verdict = shadow.check(value, headers)
            except InfrastructureError:
                self._rest_until = self._clock.seconds() + _REST_SECONDS
            else:
                passed = enforced.verdict is None or enforced.verdict.valid
                outcome = _OUTCOMES[passed, verdict.valid and enforced.key_passed]
                for cause in causes(shadow, verdict):
                    routing.shadow_violations[cause] += 1
        routing.shadow_records[ShadowLabels(shadow.contract.name, shadow.version, outcome)] += 1
