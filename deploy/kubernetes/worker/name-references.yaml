# So that a pool's name suffix reaches the ScaledObject's reference too.
nameReference:
  - kind: Deployment
    fieldSpecs:
      - { kind: ScaledObject, path: spec/scaleTargetRef/name }
