import sys

from agent_mail.cli import main

sys.exit(main())
