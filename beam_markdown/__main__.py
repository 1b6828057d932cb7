import sys

from beam_markdown.cli.main import main

sys.exit(main())
