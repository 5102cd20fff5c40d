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
          ports:
            - {name: http, containerPort: 17493}
          resources:
            limits:
              amd.com/gpu: 1
          securityContext: *unprivileged
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /health, port: http}
          livenessProbe:
            exec:
              command: [rocm-init, health]
            periodSeconds: 30
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /app/data}
      volumes:
        - name: data
          emptyDir: {}
        - name: seed
          persistentVolumeClaim: {claimName: voicebox-seed}
