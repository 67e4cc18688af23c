import pytest
import torch

from hotpool.learning.adapter import Adapter, JointModel, JointSample, SubStream
from hotpool.learning.describer import Describer
from hotpool.learning.head import Head, join_parts
from hotpool.learning.rows import Rows

WIDTH, CLASSES, AUXILIARY = 5, 3, 2


def video(windows):
    features = torch.randn(windows, WIDTH)
    rows = Rows([features], torch.arange(windows), torch.arange(windows) % 2)
    return JointSample(rows, [list(features.split(2))], torch.randn(AUXILIARY))


@pytest.fixture
def model():
    torch.manual_seed(0)
    describer = Describer("tensor", {"order": 2}, share=8, score_weight=0.5, seed=0)
    joined, size = describer.sizes([WIDTH], CLASSES)
    adapter = Adapter([SubStream(WIDTH, CLASSES, dropout=0.5)], joined)
    return JointModel(adapter, describer, Head(size + AUXILIARY, CLASSES), 0.3).eval()


def test_a_videos_logits_do_not_depend_on_the_others_in_its_batch(model):
    videos = [video(3), video(7), video(1)]
    alone = [torch.cat(of_output) for of_output in zip(*(model([v]) for v in videos), strict=True)]
    torch.testing.assert_close(model(videos), alone)


def test_a_sub_streams_own_logits_are_its_mean_over_the_windows(model):
    clip = video(7)
    scores = model.adapter.streams[0](clip.sources[0])
    torch.testing.assert_close(model([clip])[1][0], scores.mean(0))


def test_features_are_dropped_only_in_training(model):
    videos = [video(4)]
    assert torch.equal(model(videos)[1], model(videos)[1])
    assert not torch.equal(model.train()(videos)[1], model(videos)[1])


def test_attention_starts_by_keeping_nearly_all_of_each_window(model):
    joined = torch.nn.functional.normalize(torch.randn(4, WIDTH + CLASSES))
    weights = model.adapter.weigh(joined, torch.arange(4) % 2, torch.ones(4, dtype=torch.bool))
    assert 0.9 < weights.min() <= weights.max() < 1


def test_weights_are_the_lengths_of_the_parts(model):
    joined = model.describer.join([torch.eye(1, WIDTH)], [torch.tensor([[30.0, 0, 40]])])[0]
    assert (joined[WIDTH:].norm() / joined[:WIDTH].norm()) == pytest.approx(0.5)

    with model.head.register_forward_pre_hook(lambda _, given: read.extend(given[0])):
        read = []
        model([video(4)])
    assert read[0][:-AUXILIARY].norm().item() == pytest.approx(0.3)

    first, second, third = torch.randn(3, 4).numpy()
    pieces = join_parts([(2.0, [first, 100 * second]), (0.5, [third])]).reshape(3, 4)
    assert pieces.norm(dim=1).tolist() == pytest.approx([2**0.5, 2**0.5, 0.5])
