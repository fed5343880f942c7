"""Classify photos over HTTP with Ray Serve. Once it runs: curl --data-binary @photo.jpg localhost:8000"""

import io

import numpy as np
import ray
from common import DEVICE
from PIL import Image
from ray import serve
from ray_batch import open_resnet
from starlette.requests import Request
from starlette.responses import JSONResponse

import zerobind as zb


class Classifier:
    def __init__(self, prepare: zb.Preprocess, session: zb.Session) -> None:
        self.prepare, self.session = prepare, session

    async def __call__(self, request: Request) -> JSONResponse:
        try:
            photo = np.asarray(Image.open(io.BytesIO(await request.body())).convert("RGB"))
        except OSError:
            return JSONResponse({"error": "the body is not a picture"}, 400)
        logits = self.session(self.prepare(zb.Frame(photo, "rgb")))
        return JSONResponse({"label": int(logits.numpy().argmax())})


def application(model: tuple[zb.Preprocess, zb.Session], replicas: int) -> serve.Application:
    deploy = serve.deployment(num_replicas=replicas, ray_actor_options={"num_gpus": int(DEVICE == "cuda")})
    return deploy(Classifier).bind(*model)


if __name__ == "__main__":
    ray.init()
    serve.run(application(open_resnet(), int(ray.cluster_resources().get("GPU", 1))), blocking=True)
