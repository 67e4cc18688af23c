"""The still scene behind the demo's person."""

import numpy as np

from hotpool.demo.canvas import HEIGHT, WIDTH, Canvas, Colour

WHITE, BARK, SUN = (250, 250, 250), (120, 85, 55), (255, 220, 90)
SKY, GRASS, LEAVES = (165, 210, 245), (135, 195, 105), (65, 140, 75)


def draw_park(random: np.random.Generator) -> Canvas:
    """Draw a park, whose many corners let the trajectories see that the camera stands still."""
    canvas, horizon = Canvas(), random.uniform(72, 82)

    def near(colour: Colour) -> Colour:
        return np.clip(colour + random.uniform(-12, 12, 3), 0, 255).tolist()

    canvas.band(0, near(SKY))
    canvas.ellipse(random.uniform((10, 8), (WIDTH - 10, 20)), 7, SUN)
    for cloud in random.uniform((0, 8), (WIDTH, 35), (3, 2)):
        for offset, radius in (((-7, 1), 4), ((0, -1), 6), ((7, 1), 4)):
            canvas.ellipse(cloud + offset, (1.4 * radius, radius), WHITE)
    canvas.band(horizon, near(GRASS))
    for x in random.uniform((5, WIDTH - 35), (35, WIDTH - 5)):
        crown = np.array([x, horizon - random.uniform(22, 32)])
        canvas.line((x, horizon), crown, 4, BARK)
        for offset in random.uniform(-7, 7, (6, 2)):
            canvas.ellipse(crown + offset, 8, near(LEAVES))
    canvas.line((0, horizon - 5), (WIDTH, horizon - 5), 1, WHITE)
    for x in np.arange(random.uniform(0, 8), WIDTH, 8):
        canvas.line((x, horizon - 9), (x, horizon), 1.5, WHITE)
    for tuft in random.uniform((0, horizon + 5), (WIDTH, HEIGHT), (30, 2)):
        for tip in ((-1.5, -2), (0, -3), (1.5, -2)):
            canvas.line(tuft, tuft + tip, 0.5, LEAVES)
    return canvas
