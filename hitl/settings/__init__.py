"""Django's settings, from the environment. docs/reference/configuration.md lists what can be set."""

from hitl.settings.accounts import *
from hitl.settings.core import *
from hitl.settings.database import *
from hitl.settings.logs import *
from hitl.settings.mail import *
from hitl.settings.slack import *
