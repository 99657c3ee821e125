"""Serve a model over HTTP, on this machine only. It needs `pip install fastapi uvicorn`.

    mmmf fit data/sample.csv -o films.mmmf
    python examples/service.py films.mmmf [--port 8000]

    GET    /users/1/recommendations?n=5
    POST   /visitors/recommendations?n=5     with ratings as JSON: {"12": 5, "40": 1}
    DELETE /users/1

Save a new model to the same path, and the service moves to it. Each request takes the current model
once and keeps it to the end, so a change never reaches one midway, and no request takes a lock.
"""

import argparse
import logging
import threading
import time
from copy import copy
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.responses import JSONResponse

import mmmf

VISITOR = "a visitor"
COLUMNS = ["item", "rank", "rating", "known"]


class ServedModel:
    """The latest good model at a path."""

    def __init__(self, path):
        self.path, self.version, self.changing = Path(path), None, threading.RLock()
        self.refresh()

    def refresh(self):
        with self.changing:
            status = self.path.stat()
            if (version := (status.st_ino, status.st_mtime_ns)) != self.version:
                self.version = version
                model = mmmf.load(self.path).set_params(n_jobs=1)
                # The first fold-in loads its kernels: let no request wait for that.
                ratings = {model.item_offsets_.index[0]: model.levels_[-1]}
                model.fold_in(ratings, user=VISITOR).recommend(VISITOR)
                self.current = model

    def watch(self, seconds):
        while True:
            time.sleep(seconds)
            try:
                self.refresh()
            except (mmmf.InputError, OSError) as error:
                logging.warning("Still serving the earlier model. %s", error)

    def forget(self, user):
        with self.changing:
            self.refresh()  # or a model that has just come would be overwritten
            copy(self.current).forget(users=user).save(self.path)
            self.refresh()


def create_app(served):
    app = FastAPI()

    @app.exception_handler(mmmf.InputError)
    def refuse(request, error):
        return JSONResponse({"detail": str(error)}, status_code=422)

    @app.get("/users/{user}/recommendations")
    def recommend(user: str, n: int = 10):
        return served.current.recommend(user, n)[COLUMNS].to_dict("records")

    @app.post("/visitors/recommendations")
    def recommend_to_visitor(ratings: dict[str, float | str], n: int = 10):
        with_visitor = served.current.fold_in(ratings, user=VISITOR)
        return with_visitor.recommend(VISITOR, n)[COLUMNS].to_dict("records")

    @app.delete("/users/{user}", status_code=204)
    def forget(user: str):
        """Delete their ratings at the source too, or the next model brings them back."""
        served.forget(user)

    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("--port", type=int, default=8000)
    arguments = parser.parse_args()
    served = ServedModel(arguments.model)
    threading.Thread(target=served.watch, args=[0.5], daemon=True).start()
    uvicorn.run(create_app(served), host="127.0.0.1", port=arguments.port)
