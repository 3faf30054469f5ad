"""Paddle's side of the core's training run."""

import math
from contextlib import nullcontext

import numpy as np
import paddle
from paddle import distributed
from paddle.nn import functional
from paddle.utils import unique_name

from fundus_core.errors import UserError
from fundus_core.models.card import Card
from fundus_core.models.folder import Arrays
from fundus_core.training.interfaces import Batch, Learner
from fundus_core.training.recipes import ClassificationRecipe
from paddle_omsa.network import PaddleNetwork, assign, build_from_card, channels_first, last

# A batch with more pixels goes through in parts whose gradients add up. The `paper` preset needs about 3 GB for
# each 512×512 image.
PIXELS_AT_ONCE = 2 * 512 * 512


class PaddleLearner(Learner):
    """Under `paddle.distributed.launch`, every process takes its share of each batch."""

    def __init__(self, card: Card) -> None:
        recipe = card.recipe_as(ClassificationRecipe)
        self._recipe, self._seed, self._steps = recipe, card.seed, 0
        self._rank, self._processes = distributed.get_rank(), distributed.get_world_size()
        if recipe.batch < 2 * self._processes:
            raise UserError(f"BatchNorm needs two images in each process. Use --batch {2 * self._processes} or more.")
        if self._processes > 1:
            distributed.init_parallel_env()
        paddle.seed(card.seed)
        # The optimiser names its state after Paddle's global counters, which must restart for a checkpoint to fit.
        with unique_name.guard():
            self.layer = build_from_card(card, download=card.init is None)
        self._parallel = paddle.DataParallel(self.layer) if self._processes > 1 else self.layer
        matrices = {parameter.name for parameter in self.layer.parameters() if parameter.ndim > 1}
        self._optimiser = paddle.optimizer.AdamW(
            recipe.learning_rate,
            parameters=self.layer.parameters(),
            weight_decay=float(recipe.weight_decay),
            apply_decay_param_fun=matrices.__contains__,
        )

    def train_on_batch(self, batch: Batch, learning_rate: float) -> float:
        inputs, smoothing = batch.inputs, self._recipe.label_smoothing
        targets = (batch.targets * (1 - smoothing) + smoothing / batch.targets.shape[1]) * batch.weights[:, None]
        self._steps += 1
        paddle.seed(self._seed + self._steps * self._processes + self._rank)  # Dropout repeats after resuming.
        self.layer.train()
        own = np.arange(self._rank, len(inputs), self._processes)
        parts = np.array_split(own, min(math.ceil(len(own) * inputs[0, ..., 0].size / PIXELS_AT_ONCE), len(own) // 2))
        total = paddle.zeros([])
        for part in parts:
            with self._parallel.no_sync() if self._processes > 1 and part is not parts[-1] else nullcontext():
                logits = self._parallel(channels_first(inputs[part]))
                cross_entropy = -(functional.log_softmax(logits) * paddle.to_tensor(targets[part])).sum()
                loss = cross_entropy * (self._processes / len(inputs))
                loss.backward()
            total += loss.detach()
        self._optimiser.set_lr(learning_rate)
        with unique_name.guard():
            self._optimiser.step()
        self._optimiser.clear_grad(set_to_zero=self._processes > 1)
        if self._processes > 1:
            distributed.all_reduce(total)
        return float(total) / self._processes

    def agree(self, value: float) -> float:
        if self._processes == 1:
            return value
        shared = paddle.to_tensor([value], "float64")
        distributed.broadcast(shared, src=0)
        return float(shared[0])

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return PaddleNetwork(self.layer)(inputs)

    def weights(self) -> Arrays:
        return {name: tensor.numpy() for name, tensor in self.layer.state_dict().items()}

    def output_layer(self) -> set[str]:
        output = {parameter.name for parameter in last(self.layer, paddle.nn.Linear).parameters()}
        return {name for name, tensor in self.layer.state_dict().items() if tensor.name in output}

    def device(self) -> str:
        return "the CPU" if paddle.get_device() == "cpu" else str(paddle.device.cuda.get_device_name())

    def set_weights(self, weights: Arrays) -> None:
        assign(self.layer, weights)

    def optimiser_state(self) -> Arrays:
        return {name: tensor.numpy() for name, tensor in self._optimiser.state_dict().items()} | {
            "steps": np.array(self._steps)
        }

    def set_optimiser_state(self, state: Arrays) -> None:
        self._steps = int(state["steps"])
        self._optimiser.set_state_dict(
            {name: paddle.to_tensor(array) for name, array in state.items() if name != "steps"}
        )

    def versions(self) -> dict[str, str]:
        return {"paddle": paddle.__version__}
