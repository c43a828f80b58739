"""One measure's settings, and the taking of turns."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import programs
from programs import Program, Team, Work, start
from results import Row, Samples

T = TypeVar("T")


@dataclass(frozen=True)
class Case:
    """Something that can be measured alone, under the name that `--only` matches."""

    name: str
    tiny: bool

    @property
    def label(self) -> str:
        return self.name.partition("/")[2]

    @property
    def profile(self) -> str:
        return self.pick("release", "debug")

    def pick(self, full: T, tiny: T) -> T:
        return tiny if self.tiny else full

    def couplet(self, work: Work, variant: str = "copying", suffix: str = "") -> Program:
        return programs.couplet(self.profile, self.name + suffix, work, variant)

    def alternate(self, sides: Mapping[str, Callable[[], float]], rounds: int) -> Samples:
        """Gives each side one turn a round, in an order that flips."""
        samples: dict[str, list[float]] = {name: [] for name in sides}
        for index in range(self.pick(rounds, 1)):
            for name in list(sides)[:: -1 if index % 2 else 1]:
                samples[name].append(sides[name]())
        return samples

    def race(self, teams: Mapping[str, Team]) -> Samples:
        """The time of a step for each team, in short turns."""
        return self.alternate({name: self._turn(team) for name, team in teams.items()}, 15)

    def start_and_race(self, entrants: Mapping[str, Program]) -> Samples:
        with ExitStack() as stack:
            return self.race({name: stack.enter_context(start(p)) for name, p in entrants.items()})

    def _turn(self, team: Team) -> Callable[[], float]:
        # The first steps touch the memory and are checked cell by cell.
        team.step_time(2)
        if self.tiny:
            return partial(team.step_time, 2)
        # A turn must outlast the scheduler's slices if tasks share cores, and a stream's run-up.
        length = 0.1 if team.work.crowded else 0.02
        fewest = steps = 1 if team.work.pattern == "round-trip" else 8
        while (step := team.step_time(steps)) * steps < length / 4:
            steps *= 4
        return partial(team.step_time, max(fewest, round(length / step)))


Measure = Callable[[Case], Iterator[Row]]
