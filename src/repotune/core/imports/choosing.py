"""Choosing the import for a name. A wrong import is worse than none, so any real disagreement ends in none."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from repotune.core.imports.dialect import Dialect, UnboundName
from repotune.core.imports.repository import Witness, distance
from repotune.core.imports.syntax import Import, member_in

_MIN_NEAR_VOTES = 3  # by which the nearest files overrule the others


@dataclass(frozen=True)
class _Vote:
    witness: Witness
    choice: Import


def choose_import(unbound: UnboundName, dialect: Dialect) -> Import | None:
    if not dialect.needs_import(unbound):
        return None
    votes = []
    for witness in unbound.testimony.witnesses:
        rebased = [dialect.rebased(unbound, found, witness) for found in witness.imports]
        votes += [_Vote(witness, choice) for choice in rebased if choice]
    definitions = dialect.from_definitions(unbound)
    if not votes:
        is_unambiguous = len(definitions) == 1 and unbound.testimony.is_complete
        return definitions[0] if is_unambiguous else None

    for voters in (votes, _with_same_member(votes, unbound), _nearest(votes, unbound, _MIN_NEAR_VOTES)):
        if _agree(voters, definitions):
            own_modules = {found.module for found in unbound.own_imports}
            familiar = [vote for vote in voters if vote.choice.module in own_modules]
            return _commonest(_nearest(familiar or voters, unbound, 1))
    return None


def _agree(votes: Sequence[_Vote], definitions: Sequence[Import]) -> bool:
    """Return whether the votes are all for one thing, and outnumber the other things of that name."""
    if not votes:
        return False
    are_all_local = all(vote.choice.target for vote in votes)
    if len({vote.choice.origin for vote in votes}) > 1:
        # Modules that export the only definition again are other ways to the same thing.
        members = {vote.choice.member for vote in votes}
        return are_all_local and len(definitions) == 1 and members == {definitions[0].member}
    is_defined_here = are_all_local or any(found.origin == votes[0].choice.origin for found in definitions)
    num_rivals = len(definitions) - is_defined_here
    return len(votes) > num_rivals


def _with_same_member(votes: Sequence[_Vote], unbound: UnboundName) -> list[_Vote]:
    member = unbound.use.first_member
    return [vote for vote in votes if member and member in map(member_in, vote.witness.followers)]


def _nearest(votes: Sequence[_Vote], unbound: UnboundName, min_votes: int) -> list[_Vote]:
    """Return the votes from the nearest folders that have so many. The votes come in order of distance."""
    if len(votes) < min_votes:
        return []
    reach = distance(unbound.file.path, votes[min_votes - 1].witness.path)
    return [vote for vote in votes if distance(unbound.file.path, vote.witness.path) <= reach]


def _commonest(votes: Sequence[_Vote]) -> Import:
    [(choice, _)] = Counter(vote.choice for vote in votes).most_common(1)
    return choice
