"""Weight, waist and pulse of 20 men against the chin-ups that they can do."""

import sigmafit as sf
from sklearn.datasets import load_linnerud

linnerud = load_linnerud()
print(sf.info(), end="\n\n")
print(sf.fit(linnerud.data[:, 0], linnerud.target, degree=2))
