import sys

from hitl_client._cli import main

sys.exit(main())
