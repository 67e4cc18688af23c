# The default for a run whose task is `timeline`.
- {name: as run, tasks: [timeline]}
- name: "baseline: logistic regression on each time step"
  settings: {timeline.head: logistic}
  choose: {head.c: [1, 10, 100]}
  tasks: [timeline]
- name: mean pooling
  settings: {timeline.head: temporal, timeline.pooling: mean}
  tasks: [timeline]
- name: mean and order 2
  settings: {timeline.head: temporal, timeline.pooling: order2}
  tasks: [timeline]
- name: no smoothing by likeness
  settings: {timeline.head: temporal, timeline.likeness: false}
  tasks: [timeline]
- name: no pooling
  settings: {timeline.head: temporal, timeline.spans: []}
  tasks: [timeline]
