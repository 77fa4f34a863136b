#!/usr/bin/env python
import os
import sys
from argparse import Namespace

from hitl.commands import one_line_errors
from hitl.commands.manage import manage

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hitl.settings")
    with one_line_errors():
        manage(Namespace(rest=sys.argv[1:]))
