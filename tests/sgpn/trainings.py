from zerops_label.sgpn.stored import read_model
from zerops_label.sgpn.training.plan import plan_training
from zerops_label.sgpn.training.trainer import Trainer
from zerops_label.sgpn.training.training_set import open_training_set


def trained(export, out, tell=lambda event: None, **options):
    """In this process."""
    Trainer(plan_training(open_training_set(export), out, {"epochs": 1} | options, device="cpu"), tell).run()
    return read_model(out)
