import sys

from treeexplore.app.cli import main

sys.exit(main())
