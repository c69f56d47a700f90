import pickle
from dataclasses import replace

import numpy as np

from splatween.backend_server.cluster.pieces import Delivery, Ordering, ResumedJob
from splatween.pipelines.directors.casting import cast_for
from splatween.pipelines.directors.views_in_time import film_views
from splatween.pipelines.job import Job
from splatween.pipelines.media.pictures import Picture
from splatween.presets.directors import director_qualities
from splatween.presets.moving_qualities import moving_qualities
from tests.pipelines.directors.tiny_models import install_cogvideox, install_director
from tests.stage_set import stage_view


def test_a_4d_scenes_videos_are_the_same_when_others_film_them_in_any_order(tmp_path, home):
    install_cogvideox(tmp_path / "cogvideox")
    for name in ("orbit-left", "time"):
        install_director(tmp_path, name, rank=4)
    quality = replace(director_qualities()["standard"], steps=3)
    moving = replace(moving_qualities()["standard"], views=3, key_frames=3)

    def filmed(job):
        return film_views(Picture(stage_view()[0]), cast_for("orbit-left", True), "", 0, quality, moving, job).videos

    def made_elsewhere(order, item):
        maker, brief = pickle.loads(order.brief)
        return pickle.dumps(maker.make(brief, pickle.loads(item), Job(), lambda _: None))

    here, there, deliveries = filmed(Job()), None, []
    (home / "cache").rename(home / "gone")
    while there is None:
        try:
            there = filmed(ResumedJob(deliveries, lambda: False))
        except Ordering as stop:
            pieces = [made_elsewhere(stop.order, item) for item in reversed(stop.order.items)]
            deliveries.append(Delivery(pieces[::-1], 1.0))
    assert [len(each.pieces) for each in deliveries] == [1, 1, 2, 2]
    np.testing.assert_array_equal(there, here)
