"""The parts of a broker that its sessions call."""

from dataclasses import dataclass

from ..access.users import Users
from ..common.logger import Throttle
from ..config import Limits
from ..durable import Durables
from ..groups import Groups
from ..publishing import Intake
from .fields import Fields
from .requests import QueryParser


@dataclass(eq=False)
class Services:
    intake: Intake
    users: Users
    durables: Durables
    groups: Groups
    parser: QueryParser
    fields: Fields
    throttle: Throttle
    broker_name: str = ""  # by default it has the port, so it is set once the broker is listening

    @property
    def limits(self) -> Limits:
        return self.intake.limits
