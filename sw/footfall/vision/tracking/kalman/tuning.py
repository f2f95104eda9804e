"""The tracker's constants, from a search for the best IDF1 on simulated crowds and walks.

Errors are in a box's longer side and motion in its person's stature. Times are in seconds, and
scores in the detector's default score.
numba compiles them in: after a change, delete this package's __pycache__.
"""

# Shape.
UPRIGHT = 1.5  # a box this many times as tall as wide shows someone from the side
STATURE = 2.0  # someone seen from above is this many times as tall as their box is wide

# The deviations of a box at the default score, and of the flow of its events.
ERROR_X = 0.08
ERROR_Y = 0.092
ERROR_W = 0.14
ERROR_H = 0.079
ERROR_FLOW = 0.086
ERROR_EVENTS = 2.4  # events alone place a box this many times as roughly
ERROR_MERGED = 2.4  # and a box that holds a second person is this many times rougher again
EDGE = 0.06  # a box this near to the region's edge, in its own side, may be cut off by it,
CUT_OFF = 0.1  # and then its side changes by this much from one box to the next

# How far motion strays in a second.
ACCELERATION = 0.32
RISE = 0.61  # of someone upright, up and down the picture as a share of that across it
GROWTH = 0.077  # of the height
SWING = 0.11  # of the width, with legs and arms
STEER = 0.5  # of the turn rate, in radians a second, where one is modelled
FIRST_SPEED = 1.7
AGILITY = 2.1  # how readily a change in the flow is believed
HEADING_S = 0.41

# Without a box.
STRIP = 0.61  # with less of their box in sight, a person is covered
QUIET = 0.4  # a box is quiet below this share of the person's usual events
STANDING_SPEED = 0.3
LAGGING_SPEED = 0.6  # the same where boxes alone give the speed, which then lags
BRAKE = 1.0  # someone who stopped unseen is put this far back towards where they were last seen
SLIVER = 0.21  # nearer than this to an edge, a person is leaving

# Confidence.
FIRST_TRUST = 0.85
MEMORY_S = 0.07
TRUST_S = 0.71  # after this long with sure boxes, a track gets all of `BOOST`
BOOST = 0.64
FADE_HIDDEN_S = 0.26
FADE_COVERED_S = 0.35
FADE_MOVING_S = 0.58
FADE_STANDING_S = 20.0

# Birth and death.
LEAST_SCORE = 0.6
BIRTH_SCORE = 0.75
BIRTH_COVER = 0.2  # no track starts from a box that lies this far inside a known person
COVER = 0.14  # nor is a person's look learned from a box that holds this much of another
MERGE_COVER = 0.45  # a track without a box that lies this far inside another is its double,
MERGE_SPEED = 0.7  # if their velocities differ by less than this and they are seen from above
CONFIRM_S = 0.11
TENTATIVE_S = 0.08
HIDDEN_S = 4.8

# Terms of the log-odds that a box is a track's.
GAIN = 9.2
AGE_GAIN = 2.0
SCORE_GAIN = 4.7
FLOW_GAIN = 3.9
STANDING_LOSS = 3.0
UNSEEN_LOSS = 0.5
STOP_LOSS = 0.75
TURN_LOSS = 24.0
