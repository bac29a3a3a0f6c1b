from zerops_label.sgpn.stored import read_model
from zerops_label.sgpn.training.plan import plan_training
from zerops_label.sgpn.training.trainer import Trainer


def trained(export, out, tell=lambda event: None, **options):
    """In this process."""
    Trainer(plan_training(export, out, {"epochs": 1} | options, device="cpu"), tell).run()
    return read_model(out)
