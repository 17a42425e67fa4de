"""The public names that a first mixture fit does not need. They load when one is first used."""

from jaxrules import bounds as bounds, simplex as simplex
from jaxrules.archive import DamagedFileError as DamagedFileError
from jaxrules.certificates.excess import (
    ExcessCertificate as ExcessCertificate,
    certify_excess as certify_excess,
)
from jaxrules.certificates.finite import (
    FiniteFit as FiniteFit,
    fit_finite_class as fit_finite_class,
)
from jaxrules.certificates.holdout import (
    Certificate as Certificate,
    PairedCertificate as PairedCertificate,
    certify as certify,
    certify_difference as certify_difference,
)
from jaxrules.certificates.oracle.learn import learn_mixture as learn_mixture
from jaxrules.certificates.oracle.result import PacFit as PacFit
from jaxrules.certificates.reduction import (
    ReductionFit as ReductionFit,
    quadratic_to_kl as quadratic_to_kl,
)
from jaxrules.certificates.sensitivity.examples import (
    Influence as Influence,
    influence as influence,
)
from jaxrules.certificates.sensitivity.resampling import (
    Bootstrap as Bootstrap,
    bootstrap as bootstrap,
)
from jaxrules.data.abbadingo import read_abbadingo as read_abbadingo
from jaxrules.experiments.race.comparison import (
    Band as Band,
    Comparison as Comparison,
    Curve as Curve,
)
from jaxrules.experiments.race.optimizers import compare_optimizers as compare_optimizers
from jaxrules.experiments.race.run import compare as compare
from jaxrules.experiments.sweeps.run import sweep as sweep
from jaxrules.experiments.sweeps.store import read_store as read_store
from jaxrules.experiments.sweeps.trials import Trials as Trials
from jaxrules.experiments.task import (
    Options as Options,
    Outcome as Outcome,
    Plan as Plan,
    Task as Task,
)
from jaxrules.experiments.tasks.acceptor import AcceptorTask as AcceptorTask
from jaxrules.experiments.tasks.certified import CertifiedTask as CertifiedTask
from jaxrules.experiments.tasks.decision_list import DecisionListTask as DecisionListTask
from jaxrules.experiments.tasks.finite import FiniteTask as FiniteTask
from jaxrules.experiments.tasks.generators import make_task as make_task
from jaxrules.experiments.tasks.mixture import MixtureTask as MixtureTask
from jaxrules.experiments.tasks.reduction import ReductionTask as ReductionTask
from jaxrules.experiments.tasks.sampled import SampledTask as SampledTask
from jaxrules.experiments.trial import Trial as Trial, run_trial as run_trial
from jaxrules.learners.acceptor.dfa import DFA as DFA
from jaxrules.learners.acceptor.fit import fit_acceptor as fit_acceptor
from jaxrules.learners.acceptor.result import AcceptorFit as AcceptorFit
from jaxrules.learners.decision_list.average import ListAverageFit as ListAverageFit
from jaxrules.learners.decision_list.fit import fit_decision_list as fit_decision_list
from jaxrules.learners.decision_list.result import DecisionListFit as DecisionListFit
from jaxrules.learners.decision_list.subcubes import best_decision_list as best_decision_list
from jaxrules.learners.mixture.online import OnlineFit as OnlineFit, fit_online as fit_online
from jaxrules.learners.sequences.fit import fit_sequences as fit_sequences
from jaxrules.learners.sequences.result import Deviation as Deviation, SequenceFit as SequenceFit
from jaxrules.learners.stack.fit import fit_stack as fit_stack
from jaxrules.learners.stack.result import StackFit as StackFit
from jaxrules.saving.files import load as load, save as save
from jaxrules.training.fit import RuleFit as RuleFit, fit_rule as fit_rule
from jaxrules.training.loop import train as train
from jaxrules.training.trainer import Training as Training
