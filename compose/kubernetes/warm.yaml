# Compiles the kernels once, on local disk, and publishes them for the replicas.
# Run it again for a new image or GPU model.
apiVersion: batch/v1
kind: Job
metadata:
  name: voicebox-warm
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        supplementalGroups: [993] # on a GPU node: stat -c %g /dev/kfd
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: warm
          image: voicebox-rocm
          # After `--`, the server's program, so that its own libraries are warmed.
          args: [rocm-init, warm, --, uvicorn]
          env:
            - {name: ROCM_INIT_GPU, value: require}
            - {name: ROCM_INIT_WARMUP_TIMEOUT, value: 20m}
          resources:
            limits:
              amd.com/gpu: 1
          securityContext: &unprivileged
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /app/data}
      containers:
        - name: publish
          image: voicebox-rocm
          command:
            - sh
            - -ec
            # The rename keeps a starting replica from reading half an archive.
            - |
              tar -C /app/data -cf /seed/cache.tar.new cache
              mv /seed/cache.tar.new /seed/cache.tar
          securityContext: *unprivileged
          volumeMounts:
            - {name: data, mountPath: /app/data}
            - {name: seed, mountPath: /seed}
      volumes:
        - name: data
          emptyDir: {}
        - name: seed
          persistentVolumeClaim: {claimName: voicebox-seed}
