"""The task behind `lesionforge audit`."""

from lesionforge.pipeline.engine.tasks import Inputs, Operation, Task
from lesionforge.pipeline.plan.whole_plan import Plan

DESCRIBE_IMAGES = Operation(
    "stages.audit:describe_images",
    "split",
    version=1,
    outputs=("features.npy",),
    takes_all_cores=True,
)


def audit_task(plan: Plan) -> Task:
    """It depends on no label, so that an audit after corrections takes only seconds."""
    inputs: Inputs = {"real": plan.data.store["images.npy"]}
    settings = {"network": plan.config.audit, "precision": plan.config.compute.precision}
    return Task("describe images", DESCRIBE_IMAGES, inputs, settings)
