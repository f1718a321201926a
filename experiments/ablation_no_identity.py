"""The AdaIN paper's Fig. 10 without the identity loss, beside the whole method and the one with neither part."""

from experiments import ablation
from experiments.study import main

if __name__ == "__main__":
    main(lambda study: ablation.run(study, "ablation_no_identity", ["No identity"]), __doc__)
