# Each replica unpacks the Job's cache to local disk. Without one, it warms its own.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: voicebox
spec:
  replicas: 2
  selector:
    matchLabels: {app: voicebox}
  template:
    metadata:
      labels: {app: voicebox}
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        supplementalGroups: [993] # on a GPU node: stat -c %g /dev/kfd
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: unpack
          image: voicebox-rocm
          command:
            - sh
            - -ec
            - if [ -e /seed/cache.tar ]; then tar -C /app/data -xpf /seed/cache.tar; fi
          securityContext: &unprivileged
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /app/data}
            - {name: seed, mountPath: /seed, readOnly: true}
      containers:
        - name: server
          image: voicebox-rocm
          env:
            - {name: ROCM_INIT_GPU, value: require}
            # An emptyDir ends with the pod, so the default would not warm it.
            - {name: ROCM_INIT_WARMUP, value: before}
            - {name: ROCM_INIT_HEALTH_URL, value: "http://localhost:17493/health"}
            # Replace it with a request that runs your model, so that no user sends the first.
            - {name: ROCM_INIT_WARMUP_REQUEST, value: "GET http://localhost:17493/health"}
          ports:
            - {name: http, containerPort: 17493}
          resources:
            limits:
              amd.com/gpu: 1
          securityContext: *unprivileged
          # The pod gets no traffic until this has passed. It waits as long as ready-timeout.
          startupProbe:
            exec: &health {command: [rocm-init, health]}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 900
          readinessProbe:
            exec: *health
            timeoutSeconds: 5
          # A busy server may be slow to answer, so only a long silence restarts it.
          livenessProbe:
            exec: *health
            periodSeconds: 30
            timeoutSeconds: 5
            failureThreshold: 10
          volumeMounts:
            - {name: data, mountPath: /app/data}
      volumes:
        - name: data
          emptyDir: {}
        - name: seed
          persistentVolumeClaim: {claimName: voicebox-seed}
