"""`--preset paper` against the same steps through transformers' stock SAM, a prompt at a time.

python -m benchmarks.paper SHAPE... [--sam MODEL]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from transformers import AutoProcessor, Sam2Model, SamModel
from transformers.utils import logging

from benchmarks.gpu import agreement
from zerops_label import preset_settings
from zerops_label.models.masks import MaskLogits
from zerops_label.models.weights import fetch_model
from zerops_label.pipeline import Pipeline
from zerops_label.segment.proposals import bilinear_taps
from zerops_label.shapes.readers import read_shape

SIZE = preset_settings("paper").segment.image_size


class StockSam:
    """Each view is encoded once here too. Our models get every prompt as well, off the clock."""

    def __init__(self, name, ours, timer):
        folder = fetch_model(name).folder
        self.processor = AutoProcessor.from_pretrained(folder)
        self.is_sam2 = "Sam2" in type(self.processor).__name__
        self.model = (Sam2Model if self.is_sam2 else SamModel).from_pretrained(folder)
        self.ours, self.timer = ours, timer
        self.prompts, self.iou = 0, {name: [] for name in ours}

    def encode(self, images, foreground):
        with self.timer.stage("encode"):
            pixels = self.processor(images=images[0], do_rescale=False, do_resize=False, return_tensors="pt")
            embedding = self.model.get_image_embeddings(pixels.pixel_values)
        with self.timer.stage("compare"):
            ours = {name: model.encode(images, foreground) for name, model in self.ours.items()}
        return embedding, F.adaptive_max_pool2d(foreground.float(), SIZE)[0] > 0, ours

    def masks(self, encoded, prompts):
        embedding, near, ours = encoded
        sizes = [[(SIZE, SIZE)]] if self.is_sam2 else [[(SIZE, SIZE)], [(1024, 1024)]]
        logits, quality = [], []
        with self.timer.stage("decode"):
            for clicks in (prompts * 1024 - 0.5).split(1, dim=1):
                output = self.model(image_embeddings=embedding, input_points=clicks, multimask_output=True)
                whole = self.processor.post_process_masks(output.pred_masks, *sizes, binarize=False)[0][0]
                logits.append(whole[:, near])
                quality.append(output.iou_scores.flatten())
        # Only handing them over in our layout, which the stock way would not need.
        with self.timer.stage("compare"):
            row = (near.flatten().cumsum(0) - 1).clamp(min=0).view(1, SIZE, SIZE)
            stock = MaskLogits(torch.cat(logits).T.contiguous(), row, torch.cat(quality)[None])
            self.prompts += prompts.shape[1]
            for name, model in self.ours.items():
                self.iou[name].append(mask_iou(stock, model.masks(ours[name], prompts), near))
        return stock


def mask_iou(first, second, near):
    inner = -F.max_pool2d(-near[None].float(), 5, 1, 2)[0] > 0
    pixels, masks = inner.nonzero().T, []
    for each in (first, second):
        rows, weights = bilinear_taps(each.row, pixels.new_zeros(1), pixels, SIZE)
        masks.append(F.embedding_bag(rows, each.logits, mode="sum", per_sample_weights=weights) > 0)
    return ((masks[0] & masks[1]).sum(dim=0) + 1) / ((masks[0] | masks[1]).sum(dim=0) + 1)


@torch.inference_mode()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", type=Path, nargs="+")
    parser.add_argument("--sam", default="facebook/sam2.1-hiera-tiny")
    options = parser.parse_args()
    logging.set_verbosity_error()
    settings = preset_settings("paper").with_options(sam=options.sam)

    pipelines = {}
    for dtype in {Pipeline(device="cpu").hardware.dtype, torch.float32}:
        pipelines[str(dtype)] = pipeline = Pipeline(settings, device="cpu")
        pipeline.hardware = replace(pipeline.hardware, dtype=dtype)
    ours = {name: pipeline._sam for name, pipeline in pipelines.items()}
    pipelines = {"stock": Pipeline(settings, device="cpu"), **pipelines}
    pipelines["stock"]._sam = stock = StockSam(options.sam, ours, pipelines["stock"].timer)

    total = dict.fromkeys(pipelines, 0.0)
    for path in options.shapes:
        shape, parts = read_shape(path), {}
        print(path)
        for name, pipeline in pipelines.items():
            pipeline.timer.take()
            parts[name] = pipeline.segment(shape).point_part
            stages = {
                stage: round(each, 1) for stage, each in pipeline.timer.take().items() if stage != "compare"
            }
            total[name] += sum(stages.values())
            same = agreement(parts["stock"], parts[name])
            print(
                f"  {name:15} {sum(stages.values()):6.1f} s, {same:.4f} of points in the same part, {stages}",
                flush=True,
            )
    print(f"{stock.prompts / len(options.shapes):.0f} prompts a shape, {torch.get_num_threads()} threads")
    for name, iou in stock.iou.items():
        iou = torch.cat(iou)
        print(
            f"{name}: {total['stock'] / total[name]:.1f}x stock. IoU with its masks for the same prompts: "
            f"mean {iou.mean():.5f}, first percentile {iou.quantile(0.01):.5f}"
        )


if __name__ == "__main__":
    main()
