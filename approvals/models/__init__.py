from approvals.models.actions import Action
from approvals.models.allowances import PolicyState, SpotCheck, StandingApproval, Usage
from approvals.models.base import Subject, new_id
from approvals.models.ciphertexts import DatabaseKey, StoredSecret
from approvals.models.claims import Claim
from approvals.models.deliveries import Attempt, Channel, Delivery, Notice, Preference
from approvals.models.devices import Device
from approvals.models.events import CONFIGURATION_CHAIN, ConfigurationChain, Content, Event
from approvals.models.files import Attachment, File, FilePart
from approvals.models.identities import Identity
from approvals.models.operations import Heartbeat, Wakeup
from approvals.models.passkeys import Passkey
from approvals.models.people import Agent, Audience, AudienceMember, Key, TeamHours
from approvals.models.policies import AlsoTeam, EscalationStep, Policy, PolicyCondition
from approvals.models.runs import Checkpoint, Run
from approvals.models.seals import Seal, UnsealedEvent
from approvals.models.slack import (
    SlackClick,
    SlackConversation,
    SlackLink,
    SlackLinkCode,
    SlackListener,
    SlackMessage,
    SlackTeam,
)

__all__ = [
    "CONFIGURATION_CHAIN",
    "Action",
    "Agent",
    "AlsoTeam",
    "Attachment",
    "Attempt",
    "Audience",
    "AudienceMember",
    "Channel",
    "Checkpoint",
    "Claim",
    "ConfigurationChain",
    "Content",
    "DatabaseKey",
    "Delivery",
    "Device",
    "EscalationStep",
    "Event",
    "File",
    "FilePart",
    "Heartbeat",
    "Identity",
    "Key",
    "Notice",
    "Passkey",
    "Policy",
    "PolicyCondition",
    "PolicyState",
    "Preference",
    "Run",
    "Seal",
    "SlackClick",
    "SlackConversation",
    "SlackLink",
    "SlackLinkCode",
    "SlackListener",
    "SlackMessage",
    "SlackTeam",
    "SpotCheck",
    "StandingApproval",
    "StoredSecret",
    "Subject",
    "TeamHours",
    "UnsealedEvent",
    "Usage",
    "Wakeup",
    "new_id",
]
