import sys

from sigmafit._cli import main

sys.exit(main())
