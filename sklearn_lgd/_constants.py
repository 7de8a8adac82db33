"""Every tuned number of the default method. The manual's methods page has the equations."""


class Constants:
    """One set for all data sets. The ablation benchmark patches these attributes."""

    # Label shifting
    #: ``beta="auto"`` is ``max_beta``, up to this many reverse samples.
    max_reverse_count = 500
    max_beta = 0.1
    #: Shifted labels add at most this fraction to a class.
    max_class_growth = 0.25
    #: A group with more than this fraction of the samples is not shifted as a whole.
    max_group_fraction = 0.02
    #: The largest ratio of the radius of near duplicates to their distance from other samples.
    max_duplicate_radius = 0.1

    # Selection
    #: ``patience="auto"`` is the best step, clipped to between half of this and this, or
    #: ``training_fraction`` of the best step if that is more.
    patience_steps = 100
    #: The share of a run that the weight average covers, and of a schedule that selection takes.
    training_fraction = 0.25
    max_averaged_steps = 300
    #: The standard errors by which the accuracy must exceed chance.
    significance_threshold = 2.0

    # Out-of-sample logits
    max_fold_sample_count = 2500
    fold_count = 3

    # Label model
    #: Sharpens the probabilities of the given labels into those of the true classes.
    inverse_temperature = 2.5
    #: The most confident fraction of each predicted class, whose predictions are taken as true.
    anchor_fraction = 0.5
    #: Pseudo-counts in each row of a transition matrix.
    prior_count = 10.0
    #: The steps of EM from the sizes of the labels toward those of the true classes.
    class_size_steps = 8
    #: A label of higher quality is never worth a review.
    max_issue_quality = 0.75
    #: ``y`` is independent of the votes if a larger fraction of its labels received no vote.
    max_unvoted_label_fraction = 0.01

    # Refinement
    update_count = 3
    #: Without a schedule, the least number of steps. A low memorization bias raises it.
    refinement_steps = 70
    #: It is raised to at most this multiple of the best step.
    max_refinement_ratio = 8
    #: The steps over which a run that continues from trained weights reaches its learning rate.
    warmup_steps = 15
    #: The weight of the given label in a soft target, per unit of the net's own error rate.
    given_label_gain = 2.0
    #: The weight of a training step's logits in their moving average.
    recording_rate = 0.4
    #: Mixup's alpha per unit of memorized noise.
    mixup_gain = 5.0
    #: The memorization bias that one unit of intrusion rate cancels.
    intrusion_cost = 10.0
    #: A net with a higher memorization bias overfits as soon as its score has peaked.
    max_memorization_bias = 0.15
    #: In a weighted run, only a class of this probability replaces a given label.
    min_relabel_probability = 0.95

    # Abstention
    #: ``alpha="auto"`` is at least this fraction of log k, or else ``min_alpha``.
    min_alpha_fraction = 0.6
    min_alpha = 0.9
