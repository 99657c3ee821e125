"""The features of users and items that both the CG solvers and the sampler regress on."""
